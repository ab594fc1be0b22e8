"""What may be written, and whether a stored result still holds: staged writes, fingerprints and downloads."""
