"""report.json: its records, reading and writing it, merging shards, and comparing two reports."""
