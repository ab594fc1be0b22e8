"""One file for each task: how it reads data, makes batches, predicts, scores and exports."""
