"""CSWinTT: tracking with cyclic shifting window attention (Song and others, 2022)."""
