"""Prompt templates, engines and the Rewriter."""
