"""LEVADA_PROFILE."""

import atexit
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from levada._measure.profile import Profile

_OWNER = "_LEVADA_PROFILING_PROCESS"
DEFAULT_TRACE = "levada-trace.json"

_whole: list["Profile"] = []  # the one that LEVADA_PROFILE has started, if any


def profile_until_exit(setting: str) -> None:
    """A process that this one starts writes a file of its own, if it has anything to say."""
    from levada._measure.profile import profile

    if setting == "0":
        return
    path = os.path.abspath(DEFAULT_TRACE if setting == "1" else setting)
    require_writable(path, "LEVADA_PROFILE")
    owner = os.environ.setdefault(_OWNER, str(os.getpid()))
    _whole.append(profile().__enter__())

    def restart() -> None:
        if _stop():
            _whole.append(profile().__enter__())

    def finish() -> None:
        if not (ended := _stop()):
            return
        stem, suffix = os.path.splitext(path)
        if owner == str(os.getpid()):
            ended.save(path)
        elif ended.regions or ended.overheads:
            ended.save(f"{stem}.{os.getpid()}{suffix}")

    os.register_at_fork(after_in_child=restart)
    atexit.register(finish)


def ignore_the_variable() -> None:
    """For Levada's own command, which may be about to read the very trace that it names."""
    _stop()
    os.environ.pop("LEVADA_PROFILE", None)


def _stop() -> "Profile | None":
    if not _whole:
        return None
    _whole[0]._stop()
    return _whole.pop()


def require_writable(path: str, what: str) -> None:
    """Asked first, so that no long run is lost."""
    folder = os.path.dirname(path)
    if os.path.isdir(path):
        raise ValueError(f"{what} must name a file, but {path} is a folder")
    if not os.path.isdir(folder):
        raise ValueError(f"{what} cannot go to {path}, since there is no folder {folder}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ValueError(f"{what} cannot go to {path}, which is not writable")
