"""Triggers: what must be in a text for a fault to show. `diagnose` finds them, and known differences store them."""
