"""Stock transformers models, wrapped so that they work wherever ours do. None of them is written again."""
