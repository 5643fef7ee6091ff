"""Choosing experiments: sequentially, from past campaigns, or all at once."""
