"""Tests that put a live cluster to work."""
