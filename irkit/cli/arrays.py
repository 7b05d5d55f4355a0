"""Arrays in `.npy` files."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irkit.core.diagnostics import IrkitError
from irkit.core.files import write_all
from irkit.core.signature import ArrayType, Signature


def _load(path: Path, type: ArrayType | None) -> np.ndarray:
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file if file.seekable() else io.BytesIO(file.read()), allow_pickle=False)
    except OSError as error:
        raise IrkitError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # NumPy evaluates the header, and a broken one can raise nearly anything
        raise IrkitError(f"{path} is not a plain .npy array: {error}") from None
    # The format has no name for bf16, which NumPy saves as two raw bytes.
    return array.view(type.dtype) if type and type.dtype.name == "bfloat16" and array.dtype == "V2" else array


def load_arrays(paths: Sequence[Path], signature: Signature) -> list[np.ndarray]:
    return [_load(path, type) for path, type in zip(paths, [*signature.inputs, *[None] * len(paths)])]


def _saved(array: np.ndarray) -> bytes:
    np.save(data := io.BytesIO(), array)
    return data.getvalue()


def save_arrays(paths: Sequence[Path], arrays: Sequence[np.ndarray]) -> None:
    write_all(zip(paths, map(_saved, arrays)))
