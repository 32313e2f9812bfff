"""Run, compare, shrink, diagnose, and accept known differences."""
