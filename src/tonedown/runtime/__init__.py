"""Devices, precision and model files."""
