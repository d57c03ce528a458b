"""`levada cache`."""

import argparse
import json
from typing import Any

from levada import _core
from levada._figures import binary_size


def add_commands(commands: Any) -> None:
    cache = commands.add_parser(
        "cache",
        help="show or clear the cache of compiled code",
        description="Shows the cache's folder, entries, size and limit. LEVADA_CACHE_DIR and "
        "LEVADA_CACHE_SIZE set the folder and the limit.",
    )
    cache.add_argument("action", nargs="?", choices=["clear"], help="remove every entry first")
    cache.add_argument("--json", action="store_true", help="print the result as JSON")
    cache.set_defaults(run=_cache)


def why_no_cache() -> str:
    folder = _core.DiskCache.configured_folder()
    if folder is None:
        return "there is no cache folder, since neither LEVADA_CACHE_DIR nor HOME is set"
    return (
        f"the cache in {folder} is not used: it must be a folder that belongs to you and that "
        "nobody else can write"
    )


def _cache(options: argparse.Namespace) -> int:
    folder, disk = _core.DiskCache.configured_folder(), _core.DiskCache.from_environment()
    if disk is None:
        raise _core.Refusal(why_no_cache())
    if options.action == "clear":
        disk.clear()
    sizes, limit = disk.entry_sizes(), _core.DiskCache.configured_capacity()
    if options.json:
        facts = {"folder": folder, "entries": len(sizes), "bytes": sum(sizes), "limit_bytes": limit}
        print(json.dumps(facts, indent=2))
    else:
        print(f"folder   {folder}\nentries  {len(sizes)}")
        print(f"size     {binary_size(sum(sizes))}\nlimit    {binary_size(limit)}")
    if options.action == "clear" and sizes:
        raise _core.Refusal(f"{len(sizes)} entries could not be removed from {folder}")
    return 0
