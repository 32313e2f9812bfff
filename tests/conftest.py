from hypothesis.internal.conjecture import providers

# Hypothesis mixes into its draws the constants that it finds in whichever of our modules are imported. Without
# them, a seeded test draws the same examples whatever other tests ran before it.
providers._get_local_constants = lambda: providers._local_constants
