"""Publishing models and Spaces."""
