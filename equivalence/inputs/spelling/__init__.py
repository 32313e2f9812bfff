"""Ways to write any text so that it is visible and can be read back: for terminals, and in TOML."""
