"""The base classes of our configs, models and processors, the classification head, and saved code."""
