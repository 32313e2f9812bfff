"""Character tables by Unicode version. Nothing here reads the data of Python or of `regex`."""
