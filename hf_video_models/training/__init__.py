"""Training and scoring a model of any task."""
