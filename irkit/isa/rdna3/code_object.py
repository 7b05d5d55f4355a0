"""A kernel that is ready to run, and reading one from an HSA code object."""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.isa.rdna3.immediates import checked

LARGEST_IMAGE = 1 << 28
MOST_LDS = 1 << 16
MOST_SCRATCH = 1 << 18
GFX1100 = 0x41
METADATA_NOTE = 32
_ABSOLUTE, _RELATIVE = 3, 13
DESCRIPTOR = struct.Struct("<III4xq20xIIIH6x")
_USER_REGISTERS = ["private_segment_buffer", "dispatch_ptr", "queue_ptr", "kernarg_ptr", "dispatch_id", "flat_scratch"]
_USER_REGISTERS += ["private_segment_size"]
WAVE32, _DYNAMIC_STACK = 1 << 10, 1 << 11
DYNAMIC_STACK_BYTES = 1 << 14
"""What a work-item gets on top of its fixed scratch, when the compiler could not bound its stack."""


class Argument(NamedTuple):
    kind: str
    """The metadata's `.value_kind`."""
    offset: int
    size: int
    type: str = ""
    """As the source spelt it, where the metadata says."""


@dataclass(frozen=True)
class Kernel:
    """`Kernel(assemble(text))` is bare code. It finds its arguments, each at its natural alignment, behind `s[0:1]`,
    its group's ids in `s2`, `s3` and `s4`, and its work-item's ids in `v0`, ten bits each."""

    image: bytes
    """What is loaded into memory."""
    name: str = "kernel"
    vgprs: int = 256
    lds_bytes: int = 0
    scratch_bytes: int = 0
    """For each work-item."""
    mode: int = 0x3F0
    """The MODE register: round to nearest, keep denormals, IEEE."""
    wgp_mode: bool = True
    user_registers: tuple[str, ...] = ("kernarg_ptr",)
    system_registers: tuple[int, tuple[bool, ...]] = (2, (True, True, True, False))
    """The first SGPR after the user's, and whether the ids in x, y and z and the group's information follow there."""
    item_axes: int = 3
    arguments: tuple[Argument, ...] | None = None
    most_items: int = 1024
    required_local: tuple[int, ...] | None = None
    code: tuple[range, ...] = ()
    """Where its instructions lie in the image, then those of each function. By default the image is all code."""
    pointers: tuple[int, ...] = ()
    """Where the image holds an address within itself, which loading must move."""

    def __post_init__(self) -> None:
        if not isinstance(self.image, bytes):
            raise IrkitError(f"a kernel's code is bytes, not {type(self.image).__name__}")
        checked("vgprs", self.vgprs, range(1, 257))
        checked("lds_bytes", self.lds_bytes, range(MOST_LDS + 1))
        checked("scratch_bytes", self.scratch_bytes, range(MOST_SCRATCH + 1))


def _image(elf: Any) -> bytearray:
    segments = list(elf.iter_segments("PT_LOAD"))
    if (size := max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)) > LARGEST_IMAGE:
        raise IrkitError(f"the code object takes more than {LARGEST_IMAGE >> 20} MiB of memory")
    image = bytearray(size)
    for segment in segments:
        memoryview(image)[segment["p_vaddr"] : segment["p_vaddr"] + segment["p_filesz"]] = segment.data()
    return image


def _relocate(elf: Any, image: bytearray) -> tuple[int, ...]:
    places = []
    for section in elf.iter_sections("SHT_RELA"):
        for entry in section.iter_relocations():
            symbol = elf.get_section(section["sh_link"]).get_symbol(entry["r_info_sym"])
            if entry["r_info_type"] not in (_ABSOLUTE, _RELATIVE):
                raise IrkitError(
                    f"the code object has a relocation of type {entry['r_info_type']}, which is not supported"
                )
            if symbol.name and symbol["st_shndx"] == "SHN_UNDEF":
                raise IrkitError(f"the code object needs '{symbol.name}', which it does not define")
            struct.pack_into("<q", image, entry["r_offset"], symbol["st_value"] + entry["r_addend"])
            places.append(entry["r_offset"])
    return tuple(places)


def _metadata(elf: Any, name: str) -> dict[str, Any]:
    import msgpack

    notes = [note for segment in elf.iter_segments("PT_NOTE") for note in segment.iter_notes()]
    maps = [msgpack.unpackb(n["n_descdata"]) for n in notes if (n["n_name"], n["n_type"]) == ("AMDGPU", METADATA_NOTE)]
    return next((entry for each in maps for entry in each["amdhsa.kernels"] if entry[".symbol"] == f"{name}.kd"), {})


def _read(elf: Any, name: str) -> Kernel:
    if elf["e_machine"] != "EM_AMDGPU" or elf["e_flags"] & 0xFF != GFX1100:
        raise IrkitError("the code object is not for gfx1100")
    if elf["e_type"] != "ET_DYN":
        raise IrkitError("the code object is not linked; run `ld.lld -shared` on it")
    tables = [*elf.iter_sections("SHT_DYNSYM"), *elf.iter_sections("SHT_SYMTAB")]
    symbols = {symbol.name: symbol for table in tables for symbol in table.iter_symbols()}
    kernels = [symbol.removesuffix(".kd") for symbol in symbols if symbol.endswith(".kd")]
    if name not in kernels:
        raise IrkitError(f"the code object has no kernel '{name}'{suggestion(name, kernels)}")
    image, place, metadata = _image(elf), symbols[f"{name}.kd"]["st_value"], _metadata(elf, name)
    lds, scratch, _, distance, _, rsrc1, rsrc2, properties = DESCRIPTOR.unpack_from(image, place)
    if not properties & WAVE32:
        raise IrkitError(f"'{name}' is for waves of 64, and only waves of 32 are emulated")
    if place % 64 or (entry := place + distance) % 256:
        raise IrkitError(f"'{name}' must have its descriptor aligned to 64 bytes and its code to 256")
    functions = {key: symbol for key, symbol in symbols.items() if symbol["st_info"]["type"] == "STT_FUNC"}
    ends = [s["p_vaddr"] + s["p_filesz"] for s in elf.iter_segments("PT_LOAD") if s["p_flags"] & 1]
    starts = [entry, *(symbol["st_value"] for key, symbol in functions.items() if key not in kernels)]
    bounds = [*ends, *(symbol["st_value"] for symbol in functions.values())]
    listed = [
        Argument(x[".value_kind"], int(x[".offset"]), int(x[".size"]), x.get(".type_name", ""))
        for x in metadata.get(".args", ())
    ]
    if not all(0 <= x.offset <= x.offset + x.size <= 1 << 16 for x in listed):
        raise IrkitError(f"the arguments of '{name}' do not lie within 64 KiB")
    pointers, required = _relocate(elf, image), metadata.get(".reqd_workgroup_size")
    return Kernel(
        bytes(image),
        name,
        vgprs=min(256, 8 * ((rsrc1 & 63) + 1)),
        lds_bytes=lds,
        scratch_bytes=scratch + (DYNAMIC_STACK_BYTES if properties & _DYNAMIC_STACK else 0) if rsrc2 & 1 else 0,
        mode=rsrc1 >> 12 & 0xFF | (rsrc1 >> 21 & 1) << 8 | (rsrc1 >> 23 & 1) << 9,
        wgp_mode=bool(rsrc1 >> 29 & 1),
        user_registers=tuple(what for bit, what in enumerate(_USER_REGISTERS) if properties >> bit & 1),
        system_registers=(rsrc2 >> 1 & 31, tuple(bool(rsrc2 >> bit & 1) for bit in (7, 8, 9, 10))),
        item_axes=min(3, (rsrc2 >> 11 & 3) + 1),
        arguments=tuple(listed) if metadata else None,
        most_items=int(metadata.get(".max_flat_workgroup_size", 1024)),
        required_local=tuple(map(int, required)) if required else None,
        code=tuple(range(start, min(bound for bound in bounds if bound > start)) for start in starts),
        pointers=pointers,
    )


@lru_cache(maxsize=64)
def read_kernel(code_object: bytes, name: str) -> Kernel:
    from elftools.elf.elffile import ELFFile

    try:
        return _read(ELFFile(io.BytesIO(code_object)), name)
    except IrkitError:
        raise
    except Exception as error:  # the readers raise many kinds on a damaged file
        raise IrkitError(f"this is not a valid code object: {error or type(error).__name__}") from None
