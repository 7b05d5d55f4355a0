"""Vector arithmetic on floats."""

from __future__ import annotations

from typing import NamedTuple

from irkit.isa.rdna3.opcodes import FLOAT_RELATIONS
from irkit.isa.rdna3.semantics.integers import HALVES, comparison
from irkit.isa.rdna3.semantics.scalar import RELATIONS, Rows

_FORMULAS = {
    "add": "{a} + {b}",
    "sub": "{a} - {b}",
    "subrev": "{b} - {a}",
    "mul": "{a} * {b}",
    "fma": "fma({a}, {b}, {c})",
    "fmac": "fma({a}, {b}, {d})",
    "fmamk": "fma({a}, SIMM32.{t}, {b})",
    "fmaak": "fma({a}, {b}, SIMM32.{t})",
    "mul_dx9_zero": "{a} == 0 || {b} == 0 ? 0.0F : {a} * {b}",
    "fma_dx9_zero": "{a} == 0 || {b} == 0 ? {c} : fma({a}, {b}, {c})",
    "fmac_dx9_zero": "{a} == 0 || {b} == 0 ? {d} : fma({a}, {b}, {d})",
    "floor": "floor({a})",
    "ceil": "ceil({a})",
    "trunc": "trunc({a})",
    "rndne": "round_even({a})",
    "rcp": "1 / {a}",
    "rcp_iflag": "1 / {a}",
    "sqrt": "sqrt({a})",
    "rsq": "1 / sqrt({a})",
    "exp": "pow(2, {a})",
    "log": "log2({a})",
    "sin": "sin(32'F(2 * PI) * ({a} == 0 ? {a} : {a} - round_even({a})))",
    "cos": "cos(32'F(2 * PI) * ({a} - round_even({a})))",
    "frexp_mant": "mantissa({a})",
    "min": "v_min_{t}({a}, {b})",
    "max": "v_max_{t}({a}, {b})",
    "min3": "v_min_{t}(v_min_{t}({a}, {b}), {c})",
    "max3": "v_max_{t}(v_max_{t}({a}, {b}), {c})",
    "maxmin": "v_min_{t}(v_max_{t}({a}, {b}), {c})",
    "minmax": "v_max_{t}(v_min_{t}({a}, {b}), {c})",
}


class _Format(NamedTuple):
    bits: int
    fraction: int
    boost: int
    """The power of two by which division moves its operands away from the ends of the range."""

    @property
    def bias(self) -> int:
        return (1 << self.bits - self.fraction - 2) - 1


_FORMATS = {"f16": _Format(16, 10, 0), "f32": _Format(32, 23, 64), "f64": _Format(64, 52, 128)}


def _operands(t: str, half: str = "") -> dict[str, str]:
    return {"t": t, **{key: f"{name}{half}.{t}" for key, name in zip("abcd", ("S0", "S1", "S2", "D0"))}}


# fmt: off
def _of_type(t: str, format: _Format) -> Rows:
    a, b, c, d = (_operands(t)[key] for key in "abcd")
    for name, formula in _FORMULAS.items():
        yield f"v_{name}_{t}", f"{d} = {formula.format(**_operands(t))}"
        yield f"v_pk_{name}_{t}", ";\n".join(f"D0{h}.{t} = {formula.format(**_operands(t, h))}" for h in HALVES)
    for name, beats, zero in (("min", "<", f"sign({a})"), ("max", ">", f"!sign({a})")):
        yield f"v_{name}_{t}", f"""
            if WAVE_MODE.IEEE && (isSignalNAN({a}) || isSignalNAN({b})) then
              {d} = cvtToQuietNAN(isSignalNAN({a}) ? {a} : {b})
            else // a number wins over a NaN, and -0 is below +0
              {d} = {a} {beats} {b} || isNAN({b}) || {a} == {b} && {zero} ? {a} : {b}
            endif"""
    yield f"v_med3_{t}", f"""
        top = v_max3_{t}({a}, {b}, {c});
        if isNAN({a}) || isNAN({b}) || isNAN({c}) then
          {d} = v_min3_{t}({a}, {b}, {c})
        else // the greater of the other two
          {d} = v_max_{t}(top == {a} ? {b} : {a}, top == {a} || top == {b} ? {c} : {b})
        endif"""
    below_one = (format.bias << format.fraction) - 1
    yield f"v_fract_{t}", f"part = {a} - floor({a});\n{d} = part == 1 ? {format.bits}'F({below_one:#x}) : part"
    yield f"v_ldexp_{t}", f"{d} = ldexp({a}, S1.i{min(format.bits, 32)})"
    yield f"v_frexp_exp_i{min(format.bits, 32)}_{t}", f"D0.i{min(format.bits, 32)} = binade({a})"
    tests = {name: f"{a} {symbol} {b}" for name, symbol in (RELATIONS | {"lg": "<>"}).items()}
    tests |= {"f": "1'0U", "t": "1'1U", "o": f"{a} == {a} && {b} == {b}", "u": f"isNAN({a}) || isNAN({b})"}
    for name in FLOAT_RELATIONS:
        yield from comparison(f"{name}_{t}", tests.get(name) or f"!({tests[name[1:]]})")
    size = f"size = {a} == 0 ? 0 : exponent({a}) == 0 ? 1 : abs({a}) < INF ? 2 : 3;\n"
    test = f"S1[isNAN({a}) ? 32'I(isQuietNAN({a})) : sign({a}) ? 5 - size : 6 + size]"
    yield from comparison(f"class_{t}", test, size)


def _division(t: str, format: _Format) -> Rows:
    """LLVM's sequence is `div_scale` on both operands, Newton's method, `div_fmas`, and `div_fixup`."""
    a, b, c, d = (_operands(t)[key] for key in "abcd")
    boost, least, one = format.boost, 1 - format.bias, f"{format.bits}'1.0"
    far = format.bias * 3 // 4 + 1
    yield f"v_div_scale_{t}", f"""
        // S0 is either the denominator S1 or the numerator S2. VCC says that only one of them is scaled.
        // Only the exponent fields decide, so VCC may be set for a zero too.
        gap = exponent({c}) - exponent({b});
        small = gap <= -{far};
        uneven = 1'0U;
        if gap >= {far} then
          uneven = 1'1U;
          power = {a} == {b} ? {boost} : 0
        elsif exponent({b}) == 0 then
          power = {boost}
        elsif exponent({b}) >= {2 * format.bias - 1} then
          uneven = small;
          power = !small || {a} == {b} ? -{boost} : 0
        elsif small then
          uneven = 1'1U;
          power = {a} == {b} ? 0 : {boost}
        else
          power = exponent({c}) <= {format.fraction + 1} ? {boost} : 0
        endif;
        VCC.u64[laneId] = uneven;
        {d} = {b} == 0 || {c} == 0 ? -NAN.{t} : {a} * {one} * (2 * {one}) ** power"""
    yield f"v_div_fmas_{t}", f"""
        total = fma({a}, {b}, {c});
        if !VCC.u64[laneId] then
          {d} = total
        elsif exponent({c}) > {format.bias} then
          {d} = total * (2 * {one}) ** {boost}
        else // a denormal result is rounded only once: a tie goes the way of what `total` left out
          down = (2 * {one}) ** -{boost};
          excess = total - total * down / down;
          rest = fma({a}, {b}, {c} - total);
          tie = abs(excess) == ldexp({one}, {least - format.fraction - 1 + boost});
          {d} = (tie && rest <> 0 && sign(rest) == sign(excess) ? total + excess : total) * down
        endif"""
    underflows = f" || exponent({c}) - exponent({b}) < {least - format.fraction - 1}" if boost else ""
    yield f"v_div_fixup_{t}", f"""
        // S0 is the quotient of S2 by S1.
        if isNAN({b}) || isNAN({c}) then
          {d} = cvtToQuietNAN(isNAN({c}) ? {c} : {b})
        elsif abs({b}) == abs({c}) && ({b} == 0 || abs({b}) == INF) then
          {d} = -NAN.{t}
        else
          if {c} == 0 || abs({b}) == INF{underflows} then
            size = 0 * {one}
          else
            size = {b} == 0 || abs({c}) == INF || isNAN({a}) ? INF.{t} : abs({a})
          endif;
          {d} = sign({b}) ^ sign({c}) ? -size : size
        endif"""


def _conversions() -> Rows:
    types = ["f16", "f32", "f64", "i16", "u16", "i32", "u32"]
    for to, source in ((to, source) for to in types for source in types if "f" in to + source):
        yield f"v_cvt_{to}_{source}", f"D0.{to} = {source}_to_{to}(S0.{source})"
    for to, source in ((to, source) for to in ("i16", "u16") for source in ("f16", "f32")):
        norm = f"{source}_to_{'s' if to == 'i16' else 'u'}norm"
        yield f"v_cvt_norm_{to}_{source}", f"D0.{to} = {norm}(S0.{source})"
        for name, function in (("pk_norm", norm), ("pk", f"{source}_to_{to}")):
            yield f"v_cvt_{name}_{to}_{source}", f"D0 = {{{function}(S1.{source}), {function}(S0.{source})}}"
    yield from ((f"v_cvt_f32_ubyte{n}", f"D0.f32 = u8_to_f32(S0[{8 * n} +: 8])") for n in range(4))
    yield "v_cvt_nearest_i32_f32", "D0.i32 = f32_to_i32(floor(0.5F + S0.f32))"
    yield "v_cvt_floor_i32_f32", "D0.i32 = f32_to_i32(v_floor_f32(S0))"
    yield "v_cvt_off_f32_i4", "D0.f32 = i4_to_f32(S0.i4) / 16"
    yield "v_cvt_pk_u8_f32", "D0 = S2;\nD0[8 * S1[1 : 0] +: 8] = f32_to_u8(S0.f32)"
    yield "v_cvt_pk_rtz_f16_f32", "ROUND_MODE = ROUND_TOWARD_ZERO;\nD0 = {f32_to_f16(S1.f32), f32_to_f16(S0.f32)}"
    yield "v_pack_b32_f16", "D0 = {S1.f16, S0.f16}"


def _mixed() -> Rows:
    for t in ("f16", "bf16"):
        low, high = (f"32'F(S0{half}.{t}) * S1{half}.{t}" for half in HALVES)
        for name, to, addend in ((f"dot2_f32_{t}", "f32", "S2"), (f"dot2acc_f32_{t}", "f32", "D0")):
            yield f"v_{name}", f"D0.{to} = {addend}.{to} + {low} + {high}"
        yield f"v_dot2_{t}_{t}", f"D0.{t} = S2.{t}" + "".join(f" + S0{h}.{t} * S1{h}.{t}" for h in HALVES)
    widen = "widen = lambda(n, bits) (OPSEL_HI[n] ? 32'F((OPSEL[n] ? bits[31 : 16] : bits).f16) : bits.f32);\n"
    total = f"{widen}total = fma(widen(0, S0), widen(1, S1), widen(2, S2));\n"
    yield "v_fma_mix_f32", f"{total}D0.f32 = total"
    for name, half in zip(("lo", "hi"), HALVES):
        yield f"v_fma_mix{name}_f16", f"{total}D0{half}.f16 = CLAMP ? saturate(total) : total"


def _graphics() -> Rows:
    """A cube map's faces are +x, -x, +y, -y, +z and -z."""
    faces = {
        "id": ("x < 0 ? 1.0F : 0.0F", "y < 0 ? 3.0F : 2.0F", "z < 0 ? 5.0F : 4.0F"),
        "sc": ("x < 0 ? z : -z", "x", "z < 0 ? -x : x"),
        "tc": ("-y", "y < 0 ? -z : z", "-y"),
        "ma": ("x + x", "y + y", "z + z"),
    }
    for name, (x, y, z) in faces.items():
        yield f"v_cube{name}_f32", f"""
            x = S0.f32; y = S1.f32; z = S2.f32;
            D0.f32 = abs(z) >= abs(x) && abs(z) >= abs(y) ? ({z}) : abs(y) >= abs(x) ? ({y}) : ({x})"""
    yield "v_mullit_f32", "D0.f32 = S1.f32 > -MAX_FLOAT_F32 && S2.f32 > 0 ? S0.f32 * S1.f32 : -MAX_FLOAT_F32"
    yield "v_trig_preop_f64", """
        skipped = 53 * 32'I(S1[4 : 0]) + max(exponent(S0.f64) - 1077, 0);
        D0.f64 = ldexp(u64_to_f64(two_over_pi(skipped)), (exponent(S0.f64) >= 1968 ? 75 : -53) - skipped)"""


def definitions() -> Rows:
    for t, format in _FORMATS.items():
        yield from _of_type(t, format)
        yield from _division(t, format)
    for rows in (_conversions(), _mixed(), _graphics()):
        yield from rows
