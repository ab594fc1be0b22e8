"""Running a model over a collection of videos, with resuming."""
