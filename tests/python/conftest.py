"""A test that means to compile something must not pass by running it in Python."""

import os

os.environ["LEVADA_FALLBACK"] = "none"
