"""Multiview Transformers for Video Recognition (Yan and others, 2022)."""
