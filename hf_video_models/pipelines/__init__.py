"""One pipeline for each task, and the running of them over collections of videos."""
