"""Results for people: tables, plots, annotated video and explanations."""
