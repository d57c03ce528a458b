"""How many threads a call may take in a process that is one of a cluster's many."""

import contextlib
import os
import sys

# The ranks on this machine, as Open MPI's launcher and that of MPICH and Intel MPI tell it.
_LOCAL_RANKS = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")
NO_LIMIT = 0


def thread_limit() -> int:
    """The dispatcher asks this once on each thread, at its first call."""
    if os.environ.get("OMP_NUM_THREADS"):
        return NO_LIMIT
    if _runs_dask_tasks():
        return 1  # the worker fills its cores with such threads
    for variable in _LOCAL_RANKS:
        ranks = os.environ.get(variable, "")
        if ranks.isdecimal() and int(ranks) > 1:
            return max(1, (os.cpu_count() or 1) // int(ranks))
    return NO_LIMIT


def _runs_dask_tasks() -> bool:
    if get_worker := getattr(sys.modules.get("distributed"), "get_worker", None):
        with contextlib.suppress(ValueError):
            return get_worker() is not None
    return False
