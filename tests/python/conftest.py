"""What every test can count on, whatever the developer's own settings."""

import atexit
import os
import shutil
import tempfile

# A test that means to compile something must not pass by running it in Python.
os.environ["LEVADA_FALLBACK"] = "none"

# Loops get their threads however busy the machine is.
os.environ["OMP_DYNAMIC"] = "false"

# No winners, unless a test brings its own.
_folder = tempfile.mkdtemp(prefix="levada-tests-")
os.environ["LEVADA_TUNING_DB"] = os.path.join(_folder, "tuning.db")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
