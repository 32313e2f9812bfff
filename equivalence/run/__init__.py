"""Runs the phases of a check against each subject, and adds the results up into a report."""
