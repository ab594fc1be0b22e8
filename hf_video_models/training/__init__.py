"""Data sets, augmentation, recipes, the Trainer subclass and evaluation."""
