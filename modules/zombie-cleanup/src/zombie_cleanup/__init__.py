"""Deletes orphaned and stuck pods among the runners."""
