"""The wheel cache's learning loop: download logs become a wants list, and built wheels reach the wheelhouse."""
