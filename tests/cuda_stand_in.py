"""Stands in for `cuda.bindings` where there is no GPU, as the driver API's manual describes it.

Its NVRTC builds the source for this CPU with clang, and its device memory is the host's. Work is queued until something
waits for it, as on a device. A misaligned vector traps.
"""

import ctypes
import enum
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

SHIM = Path(__file__).with_name("cuda_shim.h")
CLANG = "clang++-22 -x c++ -std=c++17 -O1 -w -shared -fPIC -march=native -ffp-contract=off -fno-strict-aliasing"
TRAPS = "-fsanitize=alignment,array-bounds -fsanitize-trap=all"
Status = enum.IntEnum("Status", "CUDA_SUCCESS CUDA_ERROR_INVALID_CONTEXT CUDA_ERROR_LAUNCH_FAILED", start=0)
ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "COMPUTE_CAPABILITY_MINOR": 0,
    "MULTIPROCESSOR_COUNT": 132,
    "L2_CACHE_SIZE": 50 << 20,
    "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 228 << 10,
}


def for_host(source):
    """Inline PTX becomes calls of the shim's functions, and each kernel gets a launcher."""

    def product(match):
        operands = ", ".join(re.findall(r'"[+]?[fr]"\(([^()]*)\)', match[0]))
        return f"mma({'from_bfloat' if 'bf16' in match[0] else 'from_half'}, {operands});"

    source = re.sub(r"static __device__ \w+ (from|to)_half\(.*?\n}", "", source, flags=re.DOTALL)
    source = re.sub(r'asm\("mma.*?\)\);', product, source, flags=re.DOTALL)
    for name, body in re.findall(r"^void (irkit_\w+)\((.*?)^}", source, flags=re.DOTALL | re.MULTILINE):
        cooperates = int(bool(re.search(r"__syncthreads|wave_swap|product_b?f16", body)))
        source += f'extern "C" int run_{name}(unsigned *s, void **p) {{ return launch(s, p, [] {{ call({name}); }}, '
        source += f'{cooperates}); }}\nextern "C" const int count_{name} = {body.partition(") {")[0].count(chr(10))};\n'
    return source


class Nvrtc:
    def nvrtcCreateProgram(self, source, *_):
        return 0, SimpleNamespace(source=source.decode())

    def nvrtcCompileProgram(self, program, *_):
        with tempfile.NamedTemporaryFile() as library:
            command = [*CLANG.split(), *TRAPS.split(), "-include", SHIM, "-", "-o", library.name]
            subprocess.run(command, input=for_host(program.source), text=True, check=True)
            program.binary = Path(library.name).read_bytes()
        return (0,)

    def nvrtcGetCUBINSize(self, program):
        return 0, len(program.binary)

    def nvrtcGetCUBIN(self, program, contents):
        contents[:] = program.binary
        return (0,)

    def nvrtcDestroyProgram(self, program):
        return (0,)


class Stream(list):
    """One that is being captured."""


class Driver:
    """`calls` lists what has been asked of it, and `memory` what is allocated."""

    CUdevice_attribute = SimpleNamespace(**{f"CU_DEVICE_ATTRIBUTE_{key}": x for key, x in ATTRIBUTES.items()})
    CUstream_flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)
    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_RELAXED=2)
    _WITHOUT_CONTEXT = ("cuInit", "cuDevice", "cuDriver", "cuCtxPush")
    _ANSWERS = {
        "cuDeviceGetCount": 1,
        "cuDeviceGetName": b"Stand-in\0  ",
        "cuDriverGetVersion": 13000,
        "cuDevicePrimaryCtxRetain": "context",
        "cuEventElapsedTime": 0.001,
        **dict.fromkeys(("cuInit", "cuDeviceGet", "cuModuleUnload", "cuStreamBeginCapture", "cuStreamDestroy")),
        **dict.fromkeys(("cuGraphDestroy", "cuGraphExecDestroy", "cuEventCreate", "cuEventRecord", "cuEventDestroy")),
    }

    def __init__(self):
        self.calls, self.memory, self.queued, self.depth = [], {}, [], 0

    def __getattr__(self, name):
        method = (lambda *_: self._ANSWERS[name]) if name in self._ANSWERS else vars(Driver)[f"_{name}"].__get__(self)

        def call(*args):
            self.calls.append(name)
            if not self.depth and not name.startswith(self._WITHOUT_CONTEXT):
                return (Status.CUDA_ERROR_INVALID_CONTEXT,)
            result = method(*args)
            return (result,) if isinstance(result, Status) else (0,) if result is None else (0, result)

        return call

    def _cuDeviceGetAttribute(self, attribute, device):
        return attribute

    def _cuCtxPushCurrent(self, context):
        self.depth += 1

    def _cuCtxPopCurrent(self):
        self.depth -= 1

    def _cuMemAlloc(self, size):
        memory = np.full(size + 256, 255, np.uint8)
        self.memory[address := -(-memory.ctypes.data // 256) * 256] = memory
        return address

    def _cuMemFree(self, address):
        del self.memory[address]

    def _wait(self, *_):
        work, self.queued = self.queued, []
        return Status.CUDA_ERROR_LAUNCH_FAILED if sum(step() for step in work) else Status.CUDA_SUCCESS

    _cuStreamSynchronize = _cuCtxSynchronize = _cuEventSynchronize = _wait

    def _cuMemcpyHtoD(self, target, source, size):
        status = self._wait()
        ctypes.memmove(target, source, size)
        return status

    _cuMemcpyDtoH = _cuMemcpyHtoD

    def _enqueue(self, stream, step):
        (stream if isinstance(stream, Stream) else self.queued).append(step)

    def _cuMemcpyDtoDAsync(self, target, source, size, stream):
        self._enqueue(stream, lambda: not ctypes.memmove(target, source, size))

    def _cuModuleLoadData(self, binary):
        with tempfile.NamedTemporaryFile() as library:
            Path(library.name).write_bytes(binary)
            return ctypes.CDLL(library.name)

    def _cuModuleGetFunction(self, module, name):
        return module[f"run_{name.decode()}"], ctypes.c_int.in_dll(module, f"count_{name.decode()}").value

    def _cuLaunchKernel(self, kernel, *args):
        """It copies the parameters at once."""
        (function, count), (*sizes, _, stream, parameters, _) = kernel, args
        given = (ctypes.POINTER(ctypes.c_uint64) * count).from_address(parameters)
        copies = (type(given))(*(ctypes.pointer(ctypes.c_uint64(x[0])) for x in given))
        self._enqueue(stream, lambda: function((ctypes.c_uint * 6)(*sizes), copies))

    def _cuStreamCreate(self, flags):
        return Stream()

    def _cuStreamEndCapture(self, stream, *_):
        return list(stream)

    _cuGraphInstantiate = _cuStreamEndCapture

    def _cuGraphLaunch(self, graph, stream):
        self.queued += graph


def bindings():
    return SimpleNamespace(driver=Driver(), nvrtc=Nvrtc())
