"""Day-2 operations. Each returns a result; one that did only part of its work raises Incomplete with that result."""
