"""The native code of the emulator, from the cache where it can be. With a warm cache nothing here imports xDSL."""

from __future__ import annotations

import ctypes
import pickle
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from irkit.backends.cache import cached, fetch, key_of, store
from irkit.backends.llvm.native import Library, compile_object
from irkit.backends.rdna3.forms import Form
from irkit.backends.rdna3.state import HANDLER_ARGUMENTS, Event, Fault, Step, Wave
from irkit.core.forks import Turns, undivided
from irkit.core.machine import host

MOST_CACHED = 4000
_SYMBOL = "kernel.handler"

LAUNCH_FIELDS = """
    arguments inner_handlers jumps code_start code_words templates waves wave_bytes counts_bytes groups_x groups_y
    id_x id_y id_z most_instructions observer first_failed lock failed_wave failure
""".split()
"""The 64-bit words that describe a launch to `dispatch.ll`."""


class Handler(NamedTuple):
    address: int
    messages: list[str]
    library: Any


_loaded: dict[Form, Handler] = {}
_turns = Turns()


def handlers_for(forms: Collection[Form]) -> Mapping[Form, Handler]:
    """All that have ever been compiled share one entry of the cache, so that they do not crowd out programs."""
    with undivided(), _turns.lock:
        if missing := {repr(form): form for form in forms if form not in _loaded}:
            key = key_of("rdna3 handlers")
            known = pickle.loads(fetch(key) or pickle.dumps({}))
            if new := missing.keys() - known.keys():
                from irkit.backends.rdna3.compile import compile_handler

                known |= {name: compile_handler(missing[name], host()) for name in new}
                store(key, pickle.dumps(dict(list(known.items())[-MOST_CACHED:])))
            for name, form in missing.items():
                library = Library([known[name][0]], [_SYMBOL], {})
                _loaded[form] = Handler(library[_SYMBOL], known[name][1], library)
    return _loaded


@cache
def dispatcher() -> Any:
    """A mapping from `run_group`, `locked` and `observed` to their addresses."""
    numbers: dict[str, int] = {
        f"{kind.__name__}.{x.name}": x.value for kind in (Wave, Event, Fault, Step) for x in kind
    }
    numbers |= {f"launch.{name}": n for n, name in enumerate(LAUNCH_FIELDS)}
    numbers |= {f"slot.{name}": n for n, name in enumerate([*HANDLER_ARGUMENTS, "launch", "group", "number", "count"])}
    numbers["wave_header_bytes"] = 4 * Wave.TRASH
    text = Path(__file__).with_name("dispatch.ll").read_text()
    text = re.sub(r"\$([\w.]+)", lambda name: str(numbers[name[1]]), text)
    code = cached(key_of(text), lambda: compile_object(text, host()))
    return Library([code], ["run_group", "locked", "observed"], {})


Observer = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
"""Takes the group, the wave's number in it, the step and the wave's words. Returns whether to go on."""
