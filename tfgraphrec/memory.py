"""How much memory this process can still take, and a refusal before it runs out."""

import gc
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from tfgraphrec.errors import DataError

# Per version of cgroups: the mount, the files of the limit and of the usage, and the counters in
# memory.stat of the file cache, which counts as usage but is given up under pressure.
_V1 = ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_V2 = ("sys/fs/cgroup", "memory.max", "memory.current", "")
_FEW_ROWS = 3_000_000


def check_memory(needed: int, what: str, remedy: str) -> None:
    """Raises a `DataError` if `what` needs more bytes than are available."""
    available = available_memory()
    if needed > available:
        raise DataError(
            f"{what} needs about {needed / 2**30:.1f} GB of memory, and "
            f"{available / 2**30:.1f} GB is free. {remedy}"
        )


def free_garbage(rows: int) -> None:
    """Frees the tensors that dead GraphTensors and traced functions hold through their cycles.

    Python would get to them only after many more objects. For few `rows` it is not worth the time.
    """
    if rows > _FEW_ROWS:
        gc.collect()


def available_memory(root: Path = Path("/")) -> int:
    """In bytes: what the machine has free, or what a container's limit leaves if that is less."""
    return max(min([psutil.virtual_memory().available, *_cgroup_headroom(root)]), 0)


def _cgroup_headroom(root: Path) -> Iterator[int]:
    """What is left under each limit on this process's control group, and on those above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8").splitlines()
    except OSError:  # Not Linux.
        return
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, prefix = _V1 if controllers else _V2
        # In a container the path may be the host's, while the group itself is at the mount.
        group = PurePosixPath(path.lstrip("/"))
        for folder in (root / mount / x for x in (group, *group.parents)):
            try:
                left = int((folder / limit).read_bytes()) - int((folder / usage).read_bytes())
            except (OSError, ValueError):  # No such group, or the limit is "max".
                continue
            yield left + _file_cache(folder, prefix)


def _file_cache(folder: Path, prefix: str) -> int:
    try:
        lines = (folder / "memory.stat").read_text("utf-8").splitlines()
    except OSError:  # Sandboxes such as gVisor have a limit and no statistics.
        return 0
    counters = dict(line.split() for line in lines)
    return sum(int(counters.get(f"{prefix}{x}_file", 0)) for x in ("active", "inactive"))
