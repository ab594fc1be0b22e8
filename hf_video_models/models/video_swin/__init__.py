"""Video Swin Transformer (Liu and others, 2021)."""
