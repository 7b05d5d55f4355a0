"""The cache on disk: small files named by the hash of what they were made from.

A file is written whole under another name and then renamed, and starts with the hash of its contents, so a reader sees
a complete entry or none. The cache is only ever a shortcut: if it cannot be read or written, the work is done again.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from irkit.core.diagnostics import IrkitError
from irkit.core.files import write_whole

MOST_BYTES = 1 << 29
MOST_ENTRIES = 2000
_DIGEST = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("IRKIT_CACHE_DIR"):
        return Path(chosen) / "programs"
    import platformdirs

    return platformdirs.user_cache_path("irkit") / "programs"


def _stamp(path: str | Path) -> tuple[str, int, int]:
    status = os.stat(path)
    return str(path), status.st_size, status.st_mtime_ns


@cache
def _toolchain() -> bytes:
    """Changes with irkit's own files, with the libraries that shape its output, and with the CPU."""
    from llvmlite import binding

    files = [spec.origin for name in ("xdsl", "llvmlite", "numpy") if (spec := importlib.util.find_spec(name))]
    for parent, folders, names in os.walk(Path(__file__).parent.parent):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        files += [os.path.join(parent, name) for name in sorted(names)]
    cpu = binding.get_process_triple(), binding.get_host_cpu_name()
    features = binding.get_host_cpu_features().flatten() if cpu[0].startswith("x86") else ""
    return repr(([_stamp(file) for file in files if file], cpu, features, sys.version)).encode()


def key_of(*parts: str | bytes) -> str:
    digest = hashlib.sha256(_toolchain())
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def fetch(key: str) -> bytes | None:
    path = folder() / key
    try:
        data = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data[_DIGEST:] if hashlib.sha256(data[_DIGEST:]).digest() == data[:_DIGEST] else None


def store(key: str, data: bytes) -> None:
    if len(data) > MOST_BYTES // 2:
        return
    with contextlib.suppress(OSError, IrkitError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        write_whole(folder() / key, hashlib.sha256(data).digest() + data)
        _evict()


def _evict() -> None:
    """The least recently used go first."""
    entries = []
    for entry in os.scandir(folder()):
        with contextlib.suppress(FileNotFoundError):  # another process may be evicting too
            entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    total = 0
    for n, (_, size, path) in enumerate(sorted(entries, reverse=True)):
        if (total := total + size) > MOST_BYTES or n >= MOST_ENTRIES:
            Path(path).unlink(missing_ok=True)


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    if (data := fetch(key)) is None:
        store(key, data := make())
    return data
