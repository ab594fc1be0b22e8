"""Self-DETR: temporal action detection with self-feedback (Kim, Lee and Heo, 2023)."""
