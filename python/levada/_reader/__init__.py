"""The reader: a partial evaluator that turns a Python function into a program in the IR."""
