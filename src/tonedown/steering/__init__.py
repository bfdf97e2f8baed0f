"""Backpack senses, their edits, and generation steered by them."""
