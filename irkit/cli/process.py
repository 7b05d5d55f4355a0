"""Each command as a process of its own, which Ctrl-C ends quietly whatever it is doing, even before its imports."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import threading
import time
from functools import partial
from typing import Any

from irkit.core.forks import collector_paused
from irkit.core.interrupts import keep_interrupts
from irkit.core.startup import quick_imports

INTERRUPTED = 128 + signal.SIGINT
PATIENCE_SECONDS = 1.5


def _end_if_deaf(signals: int, heard: threading.Event) -> None:
    """Python cannot raise KeyboardInterrupt while LLVM, a driver or a kernel has the main thread."""
    while os.read(signals, 1)[0] != signal.SIGINT:
        pass
    time.sleep(PATIENCE_SECONDS)
    if not heard.is_set():
        os._exit(INTERRUPTED)


def _watch_for_ctrl_c() -> None:
    heard, (reader, writer), show = threading.Event(), os.pipe(), sys.excepthook

    def interrupt(*_: Any) -> None:
        heard.set()
        raise KeyboardInterrupt

    sys.excepthook = lambda kind, *rest: kind is KeyboardInterrupt or show(kind, *rest)
    keep_interrupts()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGINT, interrupt)
    threading.Thread(target=_end_if_deaf, args=(reader, heard), daemon=True).start()


def start(command: str) -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        _watch_for_ctrl_c()
    with quick_imports():
        with collector_paused():
            module = importlib.import_module(f"irkit.cli.{command.replace('-', '_')}")
        status = module.main()
    if status == INTERRUPTED:
        raise KeyboardInterrupt  # Python then dies of the signal, which is what stops a shell's loop
    return status


opt, run, mc = partial(start, "opt"), partial(start, "run"), partial(start, "mc")
reduce, fuzz, update_checks = partial(start, "reduce"), partial(start, "fuzz"), partial(start, "update-checks")
