"""Reduces many differences to a few findings, each with a smallest input and, if one is found, a cause."""
