"""The corpus phase: files -> tasks -> workers -> a journal of differing stretches -> causes and digests."""
