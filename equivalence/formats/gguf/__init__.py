"""GGUF, llama.cpp's model file. Only its metadata is read or written, never a tensor.

`metadata` is the container, `pre` the table of splits that a file selects by name, `reader` gives the tokenizer that
the metadata declares, and `writer` goes the other way.
"""
