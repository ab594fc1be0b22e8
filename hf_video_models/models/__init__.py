"""The architectures. These files are copied into saved folders, so their names are unique."""
