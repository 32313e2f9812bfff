"""The texts on which tokenizers are compared.

phases      each chooses texts for a model, and returns them as a `plan.Plan`
derived     what the phases work out from a model: character classes, automata, competing merges, safe cuts
fixtures    texts that are kept in files
corpus      users' own data, read as a stream of documents
spelling    ways to write any text visibly and read it back
"""
