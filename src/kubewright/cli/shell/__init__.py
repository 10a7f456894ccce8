"""The interactive shell: its prompt, commands, macros and history."""
