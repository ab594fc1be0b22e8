"""How to train for each task: its settings, the papers' values, and the random samples that it draws."""
