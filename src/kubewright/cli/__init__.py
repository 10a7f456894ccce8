"""The command line. Heavy libraries load only in the command that needs them."""
