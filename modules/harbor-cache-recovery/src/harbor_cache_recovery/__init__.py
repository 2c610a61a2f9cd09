"""Purges entries of Harbor's caches that make image pulls fail."""
