"""Causal models behind one step interface, and the searches over it."""
