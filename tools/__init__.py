"""Maintainer tasks. Each is a nox session."""
