"""Checks subjects on the user's own documents, on every core or on a cluster."""
