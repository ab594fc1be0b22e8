"""TimeSformer (Bertasius, Wang and Torresani, 2021)."""
