"""Vector arithmetic on integers and bits."""

from __future__ import annotations

from collections.abc import Mapping

from irkit.isa.rdna3.opcodes import INTEGER_RELATIONS
from irkit.isa.rdna3.semantics.scalar import RELATIONS, Rows, bit_scans

_FORMULAS = {
    "min": "min({a}, {b})",
    "max": "max({a}, {b})",
    "min3": "min(min({a}, {b}), {c})",
    "max3": "max(max({a}, {b}), {c})",
    "med3": "max(min({a}, {b}), min(max({a}, {b}), {c}))",
    "maxmin": "min(max({a}, {b}), {c})",
    "minmax": "max(min({a}, {b}), {c})",
    "mul_lo": "{a} * {b}",
    "and": "{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "xnor": "~({a} ^ {b})",
    "not": "~{a}",
    "mov": "{a}",
    "or3": "{a} | {b} | {c}",
    "xor3": "{a} ^ {b} ^ {c}",
    "add3": "{a} + {b} + {c}",
    "and_or": "{a} & {b} | {c}",
    "xad": "({a} ^ {b}) + {c}",
    "bfi": "{c} ^ {a} & ({b} ^ {c})",
    "lshlrev": "{b} << {a}{low}",
    "lshrrev": "{b} >> {a}{low}",
    "ashrrev": "{b} >> {a}{low}",
    "lshl_or": "{a} << {b}{low} | {c}",
    "lshl_add": "({a} << {b}{low}) + {c}",
    "add_lshl": "{a} + {b} << {c}{low}",
    "cndmask": "VCC.u64[laneId] ? {b} : {a}",
}
_SATURATING = {"add_nc": "{a} + {b}", "sub_nc": "{a} - {b}", "subrev_nc": "{b} - {a}", "mad": "{a} * {b} + {c}"}
HALVES = ("[15 : 0]", "[31 : 16]")


# fmt: off
def _saturating(target: str, type: str, formula: str, operands: Mapping[str, str]) -> str:
    """With `clamp`, a result out of range becomes the nearest in range."""
    bits = int(type[1:])
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if type[0] == "i" else (0, (1 << bits) - 1)
    exact = formula.format(**{name: f"64'I({text})" for name, text in operands.items()})
    return f"{target}.{type} = CLAMP ? min(max({exact}, {least}LL), {most}LL) : {formula.format(**operands)}"


def _sources(view: str, half: str = "") -> dict[str, str]:
    return {name: f"S{n}{half}.{view}" for n, name in enumerate("abc")}


def _families() -> Rows:
    for type in (f"{kind}{bits}" for kind in "bui" for bits in (16, 32, 64)):
        view, low = type.replace("b", "u"), f"[{int(type[1:]).bit_length() - 2} : 0]"
        for name, formula in _FORMULAS.items():
            yield f"v_{name}_{type}", f"D0.{view} = {formula.format(**_sources(view), low=low)}"
            parts = [f"D0{h}.{view} = {formula.format(**_sources(view, h), low=low)}" for h in HALVES]
            yield f"v_pk_{name}_{type}", ";\n".join(parts)
        for name, formula in _SATURATING.items():
            yield f"v_{name}_{type}", _saturating("D0", view, formula, _sources(view))
            parts = [_saturating(f"D0{half}", view, formula, _sources(view, half)) for half in HALVES]
            yield f"v_pk_{name.removesuffix('_nc')}_{type}", ";\n".join(parts)
        for name in INTEGER_RELATIONS:
            test = {"f": "1'0U", "t": "1'1U"}.get(name) or f"S0.{type} {RELATIONS[name]} S1.{type}"
            yield from comparison(f"{name}_{type}", test)


def comparison(name: str, test: str, before: str = "") -> Rows:
    yield f"v_cmp_{name}", f"{before}D0.u64[laneId] = {test}"
    yield f"v_cmpx_{name}", f"{before}EXEC.u64[laneId] = {test}"


def _carries() -> Rows:
    for name, a, b in (("add", "S0.u32", "S1.u32"), ("sub", "S0.u32", "S1.u32"), ("subrev", "S1.u32", "S0.u32")):
        sign, wraps, limit = ("+", "<", "0xffffffffU") if name == "add" else ("-", ">", "0U")
        finish = f"VCC.u64[laneId] = carry;\nD0.u32 = CLAMP && carry ? {limit} : total"
        yield f"v_{name}_co_u32", f"total = {a} {sign} {b};\ncarry = total {wraps} {a};\n{finish}"
        first, rest = (a, "~total") if name == "add" else (f"~{a}", "total")
        yield f"v_{name}_co_ci_u32", (
            f"total = {a} {sign} {b} {sign} VCC.u64[laneId];\n"
            f"carry = ({first} & {b} | ({first} | {b}) & {rest}).i32 < 0;\n{finish}"
        )
    yield "v_mad_u64_u32", """
        total = 64'U(S0.u32) * S1.u32 + S2.u64;
        D1.u1 = total < S2.u64;
        D0.u64 = CLAMP && D1.u1 ? ~0ULL : total"""
    yield "v_mad_i64_i32", """
        product = 64'I(S0.i32) * S1.i32;
        total = product + S2.i64;
        overflows = ((total ^ product) & (total ^ S2.i64)) < 0;
        D1.u1 = (total < 0) ^ overflows; // the sign of the exact sum
        D0.i64 = CLAMP && overflows ? 0x7fffffffffffffffLL + D1.u1 : total"""


def _products() -> Rows:
    for k in "iu":
        narrow = {"a": f"S0.{k}24", "b": f"S1.{k}24", "c": f"S2.{k}32"}
        yield f"v_mul_{k}32_{k}24", _saturating("D0", f"{k}32", "{a} * {b}", narrow)
        yield f"v_mul_hi_{k}32_{k}24", f"D0.{k}32 = 64'{k.upper()}(S0.{k}24) * S1.{k}24 >> 32"
        for n in (16, 24):
            operands = narrow | {"a": f"S0.{k}{n}", "b": f"S1.{k}{n}"}
            yield f"v_mad_{k}32_{k}{n}", _saturating("D0", f"{k}32", _SATURATING["mad"], operands)
        for n in (4, 8):
            a, b = (element(f"S{s}[{n} * n +: {n}]", s, n, either=k == "i") for s in (0, 1))
            yield f"v_dot{32 // n}_{k}32_{'iu' if k == 'i' else 'u'}{n}", (
                f"products = 0;\nfor n in 0 : {32 // n - 1} do\n  products += {a} * {b}\nendfor;\n"
                + _saturating("D0", f"{k}32", "{a} + {b}", {"a": "products", "b": f"S2.{k}32"})
            )


def element(bits: str, source: int, width: int, *, either: bool) -> str:
    """Where it may be either, the source's `neg_lo` bit says that it is signed."""
    return f"(NEG[{source}] ? 32'I({bits}.i{width}) : 32'I({bits}))" if either else f"32'I({bits})"


def _distances() -> Rows:
    def total(n: int, skip: str = "") -> str:
        return (
            f"total = 0U;\nfor n in 0 : {32 // n - 1} do\n  a = S0[{n} * n +: {n}];\n  b = S1[{n} * n +: {n}];\n"
            f"  total += {skip}max(a, b) - min(a, b)\nendfor;\n"
        )

    sums = {"sad_u8": total(8), "sad_u16": total(16), "sad_u32": total(32), "msad_u8": total(8, "b == 0 ? 0U : ")}
    for name, text in (sums | {"sad_hi_u8": total(8) + "total <<= 16;\n"}).items():
        yield f"v_{name}", text + _saturating("D0", "u32", "{a} + {b}", {"a": "total", "b": "S2.u32"})
    for name, part, n in (("qsad_pk_u16", "sad", 16), ("mqsad_pk_u16", "msad", 16), ("mqsad_u32", "msad", 32)):
        operands = {"a": f"v_{part}_u8(S0[8 * n +: 32], S1, 0U)", "b": f"S2[{n} * n +: {n}]"}
        each = _saturating(f"D0[{n} * n +: {n}]", f"u{n}", "{a} + {b}", operands)
        yield f"v_{name}_u8", f"for n in 0 : 3 do\n  {each}\nendfor"


def definitions() -> Rows:
    for rows in (_families(), _carries(), _products(), _distances(), bit_scans("v", 32)):
        yield from rows
    for k in "iu":
        yield f"v_cvt_{k}32_{k}16", f"D0.{k}32 = S0.{k}16"
        yield f"v_cvt_pk_{k}16_{k}32", f"D0 = {{{k}32_to_{k}16(S1.{k}32), {k}32_to_{k}16(S0.{k}32)}}"
    yield "v_sat_pk_u8_i16", "D0.b16 = {i16_to_u8(S0[31 : 16].i16), i16_to_u8(S0.i16)}"
    yield "v_bfrev_b32", "D0.u32 = S0.u32[0 : 31]"
    yield "v_bfm_b32", "D0.u32 = (1U << S0[4 : 0]) - 1U << S1[4 : 0]"
    yield "v_bfe_u32", "D0.u32 = S0.u32 >> S1[4 : 0] & (1U << S2[4 : 0]) - 1U"
    yield "v_bfe_i32", "D0.i32 = signext_from_bit(S0.i32 >> S1[4 : 0], S2[4 : 0])"
    yield "v_bcnt_u32_b32", "D0.u32 = count_ones(S0.u32) + S1.u32"
    yield "v_alignbit_b32", "D0.u32 = S1.u32 >> S2[4 : 0] | S0.u32 << 32U - S2[4 : 0]"
    yield "v_alignbyte_b32", "D0.u32 = v_alignbit_b32(S0, S1, 8U * S2[1 : 0])"
    yield "v_lerp_u8", "for n in 0 : 3 do D0[8 * n +: 8] = S0[8 * n +: 8] + S1[8 * n +: 8] + S2[8 * n] >> 1 endfor"
    yield "v_perm_b32", """
        for n in 0 : 3 do
          code = S2[8 * n +: 8];
          picked = (code[2] ? S0 : S1) >> 8 * code[1 : 0];
          signs = (code[1] ? S0 : S1)[code[0] ? 31 : 15] ? 255 : 0;
          D0[8 * n +: 8] = code < 8 ? picked : code < 12 ? signs : code == 12 ? 0 : 255
        endfor"""
    for n in (16, 32):
        yield f"v_swap_b{n}", f"{{D0.b{n}, S0.b{n}}} = {{S0.b{n}, D0.b{n}}}"
    yield "v_movreld_b32", "VGPR[laneId][DST + M0] = S0"
    yield "v_movrels_b32", "D0 = VGPR[laneId][SRC0 + M0]"
    yield "v_movrelsd_b32", "VGPR[laneId][DST + M0] = VGPR[laneId][SRC0 + M0]"
    source, target = "VGPR[laneId][SRC0 + M0[9 : 0]]", "VGPR[laneId][DST + M0[25 : 16]]"
    yield "v_movrelsd_2_b32", f"{target} = {source}"
    yield "v_swaprel_b32", f"kept = {target};\n{target} = {source};\n{source} = kept"
