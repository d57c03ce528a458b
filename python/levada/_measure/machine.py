"""What reports call a machine."""

import platform

from levada import _core


def cpu_model(identity: str | None = None) -> str:
    lines = (line.partition(":") for line in (identity or _core.cpu_identity()).splitlines())
    model = {name.strip(): value.strip() for name, _, value in lines}.get("model name")
    return model or platform.machine()
