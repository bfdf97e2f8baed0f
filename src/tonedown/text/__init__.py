"""Segments, offsets and tables; no models."""
