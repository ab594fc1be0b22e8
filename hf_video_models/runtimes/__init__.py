"""Running graphs that are exported from our models."""
