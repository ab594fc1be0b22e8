"""From files to frames: reading, clip sampling, resizing and cropping."""
