"""Character tables by Unicode version. Only `graphemes` reads the data of `regex`, and nothing reads Python's."""
