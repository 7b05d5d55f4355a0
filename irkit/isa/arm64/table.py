"""The instruction table: the part of Armv8.0-A that irkit generates. `forms.py` explains the templates.

A form's name is its mnemonic, then the register kind or the arrangement of its result, then its variant.
"""

from __future__ import annotations

from collections.abc import Iterator

from irkit.isa.arm64.forms import Form, Instruction

ARRANGEMENTS = {1: "16b", 2: "8h", 4: "4s", 8: "2d"}
"""Of a whole vector register, by the bytes of a lane."""
LETTERS = {1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}
_HALVES = {1: "8b", 2: "4h", 4: "2s"}


def _rows(text: str) -> list[tuple[str, int]]:
    """`mnemonic=bits`, in hexadecimal."""
    return [(name, int(bits, 16)) for name, bits in (row.split("=") for row in text.split())]


def _integer(r: str, width: int) -> Iterator[Form]:
    """Without bit 31, which says that the registers are 64 bits wide."""
    d, n, m, a = (f"<{r}{place}>" for place in "dnma")
    wide, top = width == 64, width.bit_length() - 2
    for name, bits in _rows("add=0b000000 sub=4b000000 and=0a000000 orr=2a000000 eor=4a000000"):
        yield Form(f"{name}.{r}", f"{name} {d}, {n}, {m}", bits)
        for kind, shift in enumerate(("lsl", "lsr", "asr")):
            yield Form(f"{name}.{r}.{shift}", f"{name} {d}, {n}, {m}, {shift} #<u:{10 + top}-10>", bits | kind << 22)
    for name, bits in _rows("mul=1b007c00 udiv=1ac00800 sdiv=1ac00c00 lsl=1ac02000 lsr=1ac02400 asr=1ac02800"):
        yield Form(f"{name}.{r}", f"{name} {d}, {n}, {m}", bits)
    for name, bits in _rows("madd=1b000000 msub=1b008000"):
        yield Form(f"{name}.{r}", f"{name} {d}, {n}, {m}, {a}", bits)
    for name, bits in _rows("mov=2a0003e0 neg=4b0003e0 mvn=2a2003e0"):
        yield Form(f"{name}.{r}", f"{name} {d}, {m}", bits)
    yield Form(f"clz.{r}", f"clz {d}, {n}", 0x5AC01000)

    both = "<pd>, <pn>" if wide else f"{d}, {n}"
    for name, bits in _rows("add=11000000 sub=51000000"):
        yield Form(f"{name}.{r}.imm", f"{name} {both}, #<u:21-10>", bits)
        yield Form(f"{name}.{r}.imm12", f"{name} {both}, #<u:21-10>, lsl #12", bits | 1 << 22)
    mask = f"#<mask{width}:{21 + wide}-10>"
    for name, bits in _rows("and=12000000 orr=32000000 eor=52000000"):
        yield Form(f"{name}.{r}.imm", f"{name} {d}, {n}, {mask}", bits)
    yield Form(f"mov.{r}.mask", f"orr {d}, {r}zr, {mask}", 0x320003E0)
    for name, bits in _rows("movz=52800000 movn=12800000 movk=72800000"):
        result = f"<{r}d+>" if name == "movk" else d
        yield Form(f"{name}.{r}", f"{name} {result}, #<u:20-5>, lsl #<u:{21 + wide}-21*16>", bits)
    yield Form(f"lsl.{r}.imm", f"lsl {d}, {n}, #<left{width}:21-10>", 0x53000000 | wide << 22)
    for name, bits in _rows("lsr=53000000 asr=13000000"):
        yield Form(f"{name}.{r}.imm", f"{name} {d}, {n}, #<u:{16 + top}-16>", bits | wide << 22 | width - 1 << 10)

    yield Form(f"cmp.{r}", f"cmp {n}, {m}", 0x6B00001F, "sets")
    for name, bits in _rows("cmp=7100001f cmn=3100001f"):
        yield Form(f"{name}.{r}.imm", f"{name} {n}, #<u:21-10>", bits, "sets")
    yield Form(f"subs.{r}.imm", f"subs {d}, {n}, #<u:21-10>", 0x71000000, "sets")
    for name, bits in _rows("csel=1a800000 csinv=5a800000 csneg=5a800400"):
        yield Form(f"{name}.{r}", f"{name} {d}, {n}, {m}, <cond:15-12>", bits, "tests")
    yield Form(f"cset.{r}", f"cset {d}, <unless:15-12>", 0x1A9F07E0, "tests")
    for name, bits in _rows("cbz=34000000 cbnz=35000000"):
        yield Form(f"{name}.{r}", f"{name} <{r}t>, <label:23-5*4>", bits, "branch")

    for double, f in enumerate("sd"):
        for name, bits in _rows("scvtf=1e220000 ucvtf=1e230000"):
            yield Form(f"{name}.{f}.{r}", f"{name} <{f}d>, {n}", bits | double << 22)
        for name, bits in _rows("fcvtzs=1e380000 fcvtzu=1e390000"):
            yield Form(f"{name}.{r}.{f}", f"{name} {d}, <{f}n>", bits | double << 22)
    f = "d" if wide else "s"
    yield Form(f"fmov.{r}.{f}", f"fmov {d}, <{f}n>", 0x1E260000 | wide << 22)
    yield Form(f"fmov.{f}.{r}", f"fmov <{f}d>, {n}", 0x1E270000 | wide << 22)


def _general() -> Iterator[Form]:
    yield from _integer("w", 32)
    for form in _integer("x", 64):
        form.bits |= 1 << 31
        yield form
    for name, bits in _rows("sxtb=13001c00 sxth=13003c00 uxtb=53001c00 uxth=53003c00"):
        yield Form(f"{name}.w", f"{name} <wd>, <wn>", bits)
    yield Form("sxtw.x", "sxtw <xd>, <wn>", 0x93407C00)
    yield Form("umulh.x", "umulh <xd>, <xn>, <xm>", 0x9BC07C00)
    yield Form("adrp", "adrp <xd>, <label:23-5,30-29*4096>", 0x90000000)
    yield Form("b", "b <label:25-0*4>", 0x14000000, "branch")
    yield Form("bl", "bl <label:25-0*4>", 0x94000000, "branch")
    yield Form("blr", "blr <xn>", 0xD63F0000, "branch")
    yield Form("b.cond", "b.<cond:3-0> <label:23-5*4>", 0x54000000, "branch tests")
    yield Form("tbz.x", "tbz <xt>, #<u:31,23-19>, <label:18-5*4>", 0x36000000, "branch")
    yield Form("mrs.fpcr", "mrs <xt=>, fpcr", 0xD53B4400, "control")
    yield Form("msr.fpcr", "msr fpcr, <xt>", 0xD51B4400, "control")
    yield Form("ret", "ret", 0xD65F03C0, "branch")


def _floats(size: int) -> Iterator[Form]:
    """Without bit 22, which says that the numbers are doubles."""
    f, t = LETTERS[size], ARRANGEMENTS[size]
    d, n, m, a = (f"<{f}{place}>" for place in "dnma")
    for name, bits in _rows("fmul=1e200800 fdiv=1e201800 fadd=1e202800 fsub=1e203800 fmax=1e204800 fmin=1e205800"):
        yield Form(f"{name}.{f}", f"{name} {d}, {n}, {m}", bits)
    unary = "fabs=1e20c000 fneg=1e214000 fsqrt=1e21c000 frintn=1e244000 frintp=1e24c000 frintm=1e254000 frintz=1e25c000"
    for name, bits in _rows(unary):
        yield Form(f"{name}.{f}", f"{name} {d}, {n}", bits)
    for name, bits in _rows("fmadd=1f000000 fmsub=1f008000"):
        yield Form(f"{name}.{f}", f"{name} {d}, {n}, {m}, {a}", bits)
    yield Form(f"fcmp.{f}", f"fcmp {n}, {m}", 0x1E202000, "sets")
    yield Form(f"fcsel.{f}", f"fcsel {d}, {n}, {m}, <cond:15-12>", 0x1E200C00, "tests")
    yield Form(f"faddp.{f}", f"faddp {d}, <vn>.2{f}", 0x7E30D800)

    d, n, m, lane = f"<vd>.{t}", f"<vn>.{t}", f"<vm>.{t}", f"<vm>.{f}[<u:{'11,21' if size == 4 else '11'}>]"
    binary = "fadd=4e20d400 fsub=4ea0d400 fmul=6e20dc00 fdiv=6e20fc00 fmax=4e20f400 fmin=4ea0f400"
    for name, bits in _rows(f"{binary} fcmeq=4e20e400 fcmge=6e20e400 fcmgt=6ea0e400"):
        yield Form(f"{name}.{t}", f"{name} {d}, {n}, {m}", bits)
    unary = "fabs=4ea0f800 fneg=6ea0f800 fsqrt=6ea1f800 frintn=4e218800 frintm=4e219800 frintp=4ea18800 frintz=4ea19800"
    for name, bits in _rows(f"{unary} fcvtzs=4ea1b800 fcvtzu=6ea1b800 scvtf=4e21d800 ucvtf=6e21d800"):
        yield Form(f"{name}.{t}", f"{name} {d}, {n}", bits)
    for name, bits, by_lane in (("fmla", 0x4E20CC00, 0x4F801000), ("fmls", 0x4EA0CC00, 0x4F805000)):
        yield Form(f"{name}.{t}", f"{name} <vd+>.{t}, {n}, {m}", bits)
        yield Form(f"{name}.{t}.lane", f"{name} <vd+>.{t}, {n}, {lane}", by_lane)
    yield Form(f"fmul.{t}.lane", f"fmul {d}, {n}, {lane}", 0x4F809000)
    half, narrow = _HALVES[size // 2], ARRANGEMENTS[size // 2]
    yield Form(f"fcvtl.{t}", f"fcvtl {d}, <vn>.{half}", 0x0E217800)
    yield Form(f"fcvtl2.{t}", f"fcvtl2 {d}, <vn>.{narrow}", 0x4E217800)
    yield Form(f"fcvtn.{narrow}", f"fcvtn <vd>.{half}, {n}", 0x0E216800)
    yield Form(f"fcvtn2.{narrow}", f"fcvtn2 <vd+>.{narrow}, {n}", 0x4E216800)


def _lanes(size: int) -> Iterator[Form]:
    """Integer arithmetic and movement on lanes of `size` bytes."""
    t, e, log, r = ARRANGEMENTS[size], LETTERS[size], size.bit_length() - 1, "x" if size == 8 else "w"
    d, n, m, sized = f"<vd>.{t}", f"<vn>.{t}", f"<vm>.{t}", log << 22
    binary = "add=4e208400 sub=6e208400 sshl=4e204400 ushl=6e204400"
    binary += " cmeq=6e208c00 cmgt=4e203400 cmge=4e203c00 cmhi=6e203400 cmhs=6e203c00 cmtst=4e208c00"
    binary += " uzp1=4e001800 trn1=4e002800 zip1=4e003800 uzp2=4e005800 trn2=4e006800 zip2=4e007800"
    unary = "abs=4e20b800 neg=6e20b800"
    if size < 8:
        binary += " mul=4e209c00 smax=4e206400 smin=4e206c00 umax=6e206400 umin=6e206c00"
        unary += " clz=6e204800"
    for name, bits in _rows(binary):
        yield Form(f"{name}.{t}", f"{name} {d}, {n}, {m}", bits | sized)
    for name, bits in _rows(unary):
        yield Form(f"{name}.{t}", f"{name} {d}, {n}", bits | sized)
    yield Form(f"shl.{t}", f"shl {d}, {n}, #<u:{18 + log}-16>", 0x4F005400 | size << 19)
    for name, bits in _rows("sshr=4f000400 ushr=6f000400"):
        yield Form(f"{name}.{t}", f"{name} {d}, {n}, #<right{8 * size}:{18 + log}-16>", bits | size << 19)

    lane, marker = f"{e}[<u:20-{17 + log}>]", size << 16
    yield Form(f"dup.{t}", f"dup {d}, <{r}n>", 0x4E000C00 | marker)
    yield Form(f"dup.{t}.lane", f"dup {d}, <vn>.{lane}", 0x4E000400 | marker)
    yield Form(f"ins.{e}", f"ins <vd+>.{lane}, <{r}n>", 0x4E001C00 | marker)
    yield Form(f"ins.{e}.lane", f"ins <vd+>.{lane}, <vn>.{e}[<u:14-{11 + log}>]", 0x6E000400 | marker)
    yield Form(f"umov.{e}", f"umov <{r}d>, <vn>.{lane}", 0x0E003C00 | marker | (size == 8) << 30)
    if size < 4:
        yield Form(f"smov.{e}", f"smov <wd>, <vn>.{lane}", 0x0E002C00 | marker)
    if size == 8:
        yield Form("addv.2d", "addp <dd>, <vn>.2d", 0x5EF1B800)
        return
    yield Form(f"mla.{t}", f"mla <vd+>.{t}, {n}, {m}", 0x4E209400 | sized)
    for name, bits in _rows("addv=4e31b800 smaxv=4e30a800 sminv=4e31a800 umaxv=6e30a800 uminv=6e31a800"):
        yield Form(f"{name}.{t}", f"{name} <{e}d>, {n}", bits | sized)
    half, wide = _HALVES[size], ARRANGEMENTS[2 * size]
    yield Form(f"uaddlp.{wide}", f"uaddlp <vd>.{wide}, {n}", 0x6E202800 | sized)
    for name, bits in _rows("sxtl=0f00a400 uxtl=2f00a400"):
        yield Form(f"{name}.{wide}", f"{name} <vd>.{wide}, <vn>.{half}", bits | size << 19)
        yield Form(f"{name}2.{wide}", f"{name}2 <vd>.{wide}, {n}", bits | size << 19 | 1 << 30)
    for name, bits in _rows("sqxtn=0e214800 uqxtn=2e214800"):
        yield Form(f"{name}.{t}", f"{name} <vd>.{half}, <vn>.{wide}", bits | sized)
        yield Form(f"{name}2.{t}", f"{name}2 <vd+>.{t}, <vn>.{wide}", bits | sized | 1 << 30)


def _vectors() -> Iterator[Form]:
    yield from _floats(4)
    for form in _floats(8):
        form.bits |= 1 << 22
        yield form
    for to, source, bits in (("d", "s", 0x1E22C000), ("s", "d", 0x1E624000), ("h", "s", 0x1E23C000)):
        yield Form(f"fcvt.{to}.{source}", f"fcvt <{to}d>, <{source}n>", bits)
    yield Form("fcvt.s.h", "fcvt <sd>, <hn>", 0x1EE24000)
    for size in ARRANGEMENTS:
        yield from _lanes(size)
    for name, bits in _rows("and=4e201c00 bic=4e601c00 orr=4ea01c00 eor=6e201c00"):
        yield Form(f"{name}.16b", f"{name} <vd>.16b, <vn>.16b, <vm>.16b", bits)
    for name, bits in _rows("bsl=6e601c00 bit=6ea01c00 bif=6ee01c00"):
        yield Form(f"{name}.16b", f"{name} <vd+>.16b, <vn>.16b, <vm>.16b", bits)
    yield Form("mov.16b", "mov <vd>.16b, <vb>.16b", 0x4EA01C00)
    yield Form("mvn.16b", "mvn <vd>.16b, <vn>.16b", 0x6E205800)
    yield Form("cnt.16b", "cnt <vd>.16b, <vn>.16b", 0x4E205800)
    yield Form("ext.16b", "ext <vd>.16b, <vn>.16b, <vm>.16b, #<u:14-11>", 0x6E000000)
    yield Form("tbl.16b", "tbl <vd>.16b, {<vn>.16b}, <vm>.16b", 0x4E000000)
    yield Form("tbx.16b", "tbx <vd+>.16b, {<vn>.16b}, <vm>.16b", 0x4E001000)
    byte = "18-16,9-5"
    yield Form("movi.2d.zero", "movi <vd>.2d, #0", 0x6F00E400)
    yield Form("movi.16b", f"movi <vd>.16b, #<u:{byte}>", 0x4F00E400)
    for name, bits in _rows("movi=4f000400 mvni=6f000400"):
        yield Form(f"{name}.4s", f"{name} <vd>.4s, #<u:{byte}>, lsl #<u:14-13*8>", bits)
        yield Form(f"{name}.8h", f"{name} <vd>.8h, #<u:{byte}>, lsl #<u:13*8>", bits | 0x8000)
    yield Form("fmov.4s", f"fmov <vd>.4s, #<float:{byte}>", 0x4F00F400)
    yield Form("fmov.2d", f"fmov <vd>.2d, #<float:{byte}>", 0x6F00F400)


def _accesses(name: str, r: str, size: int, bits: int) -> Iterator[Form]:
    effect, log = "load" if name[0] == "l" else "store", size.bit_length() - 1
    value = f"<{r}t=>" if effect == "load" else f"<{r}t>"
    unscaled = name.replace("r", "ur", 1)
    yield Form(f"{name}.{r}.unscaled", f"{unscaled} {value}, [<pn>, #<s:20-12>]", bits, effect, size)
    for variant, address, mode in (
        ("", f"[<pn>, #<u:21-10*{size}>]", 1 << 24),
        (".post", "[<pn+>], #<s:20-12>", 0x400),
        (".pre", "[<pn+>, #<s:20-12>]!", 0xC00),
        (".reg", "[<pn>, <xm>]", 0x206800),
        (".scaled", f"[<pn>, <xm>, lsl #{log}]", 0x207800),
    ):
        yield Form(f"{name}.{r}{variant}", f"{name} {value}, {address}", bits | mode, effect, size)


def _memory() -> Iterator[Form]:
    for r, size, bits in [("w", 4, 0xB8000000), ("x", 8, 0xF8000000), ("q", 16, 0x3C800000)] + [
        (LETTERS[size], size, 0x3C000000 | size.bit_length() - 1 << 30) for size in ARRANGEMENTS
    ]:
        yield from _accesses("str", r, size, bits)
        yield from _accesses("ldr", r, size, bits | 1 << 22)
    for letter, size, bits in (("b", 1, 0x38000000), ("h", 2, 0x78000000)):
        for name, operation in (("str", 0), ("ldr", 1), ("ldrs", 3)):
            yield from _accesses(name + letter, "w", size, bits | operation << 22)
    for (r, bits), size in zip(_rows("w=28000000 x=a8000000 s=2c000000 d=6c000000 q=ac000000"), (4, 8, 4, 8, 16)):
        offset = f"#<s:21-15*{size}>"
        for variant, address, mode in (
            ("", f"[<pn>, {offset}]", 2 << 23),
            (".post", f"[<pn+>], {offset}", 1 << 23),
            (".pre", f"[<pn+>, {offset}]!", 3 << 23),
        ):
            yield Form(f"stp.{r}{variant}", f"stp <{r}t>, <{r}a>, {address}", bits | mode, "store", 2 * size)
            yield Form(f"ldp.{r}{variant}", f"ldp <{r}t=>, <{r}a=>, {address}", bits | mode | 1 << 22, "load", 2 * size)
    for size, lane, bits in ((1, "30,12-10", 0), (2, "30,12-11", 0x4000), (4, "30,12", 0x8000), (8, "30", 0x8400)):
        e, t, sized = LETTERS[size], ARRANGEMENTS[size], size.bit_length() - 1 << 10
        yield Form(f"ld1.{e}", f"ld1 {{<vt+>.{e}}}[<u:{lane}>], [<pn>]", 0x0D400000 | bits, "load", size)
        yield Form(f"st1.{e}", f"st1 {{<vt>.{e}}}[<u:{lane}>], [<pn>]", 0x0D000000 | bits, "store", size)
        yield Form(f"ld1r.{t}", f"ld1r {{<vt=>.{t}}}, [<pn>]", 0x4D40C000 | sized, "load", size)
        yield Form(f"ld1r.{t}.post", f"ld1r {{<vt=>.{t}}}, [<pn+>], #{size}", 0x4DDFC000 | sized, "load", size)
    yield Form("ldr.x.literal", "ldr <xt=>, <label:23-5*4>", 0x58000000, "load", 8)
    yield Form("ldr.q.literal", "ldr <qt=>, <label:23-5*4>", 0x9C000000, "load", 16)
    yield Form("prfm", "prfm pldl2keep, [<pn>, #<u:21-10*8>]", 0xF9800002, "load")


FORMS = {form.name: form for form in (*_general(), *_vectors(), *_memory())}


def instruction(name: str, *values: object) -> Instruction:
    return Instruction(FORMS[name], values)
