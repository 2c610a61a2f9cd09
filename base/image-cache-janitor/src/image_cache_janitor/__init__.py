"""Keeps a node's image cache within a budget."""
