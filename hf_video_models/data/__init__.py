"""From annotation files to rows, and from rows to splits."""
