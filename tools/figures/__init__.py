"""Measures speed beside the alternatives, into the tables of docs/figures.md: `python -m tools.figures DATA`."""
