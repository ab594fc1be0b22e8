"""Released and image checkpoints: the catalogue, file readers, rename tables and initialisation from image models."""
