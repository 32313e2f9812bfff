"""Known-difference files: reading their entries, and updating them."""
