"""The texts on which tokenizers are compared: curated, sampled, drawn and generated."""
