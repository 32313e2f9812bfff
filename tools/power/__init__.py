"""Measures how many faults the phases catch, beside three baselines: `python -m tools.power DATA`."""
