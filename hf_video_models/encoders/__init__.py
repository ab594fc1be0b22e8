"""Any model as a clip encoder and a head, and its features on disk."""
