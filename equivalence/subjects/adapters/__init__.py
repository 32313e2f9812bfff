"""The built-in adapters.

They run in the subject's environment, where this project is not installed. So all but `own_adapter` use only
the standard library, their engine and relative imports, in the syntax of Python 3.7.
"""
