"""What the input generators derive from a model. `facts.ModelFacts` builds each part once and keeps it."""
