"""The `hf-video` command. The library is imported only inside a command, so help and usage errors are instant."""
