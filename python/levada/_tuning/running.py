"""`levada tune FOLDER`: a session at a terminal, with its progress, Ctrl-C and report."""

import contextlib
import json
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Never

from tqdm import tqdm

from levada import _core
from levada._figures import counted
from levada._replay.entries import CaptureError, read_capture
from levada._replay.worker import Worker
from levada._tuning import wording
from levada._tuning.crowding import is_crowded
from levada._tuning.regions import Region, distinct_regions, is_named
from levada._tuning.session import Session

_LEAVING_SECONDS = 0.3  # for the report and the end of the process


def tune_folder(
    folder: str,
    database: _core.TuningDatabase,
    deadline: float,
    target: str | None,
    only: Sequence[str] | None,
    as_json: bool,
) -> int:
    regions = _chosen_regions(folder, target, only)
    # Before any time is spent on what could not be run or kept.
    for region in regions:
        _core.machine_key(region.target)
    database.prepare_to_write()
    wording.warn_of_faults(database.entries(), database.path)

    began = min(time.monotonic(), deadline - 0.01)
    with _bar(deadline - began) as bar, _first_interrupt(bar) as is_interrupted:

        def show(region: Region, doing: str) -> None:
            bar.n = min(time.monotonic(), deadline) - began
            bar.set_description_str(f"{wording.place_of_region(region)}: {doing}")

        def report(region: Region) -> None:
            if not as_json:
                bar.write(wording.outcome_as_text(region), file=sys.stdout)
                sys.stdout.flush()

        Session(
            database,
            deadline - _LEAVING_SECONDS,
            lambda region: Worker(region.entry.folder, region.entry.number, region.target),
            is_crowded=is_crowded,
            is_interrupted=is_interrupted,
            show=show,
            on_done=report,
        ).tune(regions)
    if as_json:
        outcomes = [wording.outcome_as_plain(region) for region in regions]
        facts = {"database": database.path, "interrupted": is_interrupted(), "regions": outcomes}
        print(json.dumps(facts, indent=2))
    elif stored := sum(region.outcome == "tuned" for region in regions):
        print(f"Stored {counted(stored, 'winner')} in {wording.visible(database.path)}.")
    else:
        print("No new winner was stored.")
    if not as_json and (wanted := sum(region.wanted_seconds for region in regions)):
        # This run's budget covered the survey and the other regions, and a search needs some room.
        budget = math.ceil(deadline - began) + 2 * wanted
        print(f"To search what was skipped, try --budget {budget}s, or capture a shorter run.")
    return int(any(region.has_failed for region in regions))


def _chosen_regions(folder: str, target: str | None, only: Sequence[str] | None) -> list[Region]:
    try:
        entries = read_capture(folder)
        if not entries:
            raise _core.Refusal(f"the capture in {folder} is empty")
        if only:
            names = ", ".join(dict.fromkeys(entry.function for entry in entries))
            entries = [
                entry
                for entry in entries
                if is_named(only, entry.function, entry.lines, entry.program.fingerprint())
            ]
            if not entries:
                raise _core.Refusal(
                    f"--only names no region of the capture, which has {names:.400}"
                )
        return distinct_regions(entries, target)
    except CaptureError as error:
        raise _core.Refusal(str(error)) from None


def _bar(seconds: float) -> "tqdm[Never]":
    return tqdm(
        total=seconds,
        bar_format="{desc} |{bar}| {n:.0f}/{total:.0f} s",
        leave=False,
        file=sys.stderr,
        disable=sys.stderr is None or not sys.stderr.isatty(),
    )


@contextlib.contextmanager
def _first_interrupt(bar: "tqdm[Never]") -> Iterator[Callable[[], bool]]:
    """Notes the first Ctrl-C, and lets the second raise."""
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        noted.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        start = "" if bar.disable else "\n"
        message = f"{start}levada: confirming the best so far; Ctrl-C again leaves at once\n"
        # Not through `sys.stderr`, which the signal may have interrupted.
        with contextlib.suppress(OSError):
            os.write(2, message.encode())

    before = signal.getsignal(signal.SIGINT)
    takes_over = threading.current_thread() is threading.main_thread() and callable(before)
    if takes_over:
        signal.signal(signal.SIGINT, note)
    try:
        yield lambda: bool(noted)
    finally:
        if takes_over:
            signal.signal(signal.SIGINT, before)
