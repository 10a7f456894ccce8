"""The memory and the CPU time that one statement may take from its process."""
