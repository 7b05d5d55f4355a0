"""The emulator on assembly: its modifiers, its faults and its hazards."""

import os
import random
import signal
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_rdna3_pseudocode import canonical, operands, run

from irkit import IrkitError
from irkit.backends.rdna3 import EmulationError, Kernel, launch
from irkit.backends.rdna3.compile import compile_handler
from irkit.backends.rdna3.forms import describe
from irkit.core.machine import PRESETS
from irkit.isa.rdna3 import assemble, decode, dsl
from irkit.isa.rdna3.dsl import s, v
from irkit.isa.rdna3.encoding import build
from irkit.isa.rdna3.opcodes import BY_NAME
from irkit.isa.rdna3.semantics import SEMANTICS

EVERYTHING = bool(os.environ.get("IRKIT_TEST_EVERYTHING"))
L = np.arange(32)
START = "s_load_b64 s[6:7], s[0:1], 0\n v_lshlrev_b32 v1, 2, v0\n s_waitcnt lgkmcnt(0)\n"
"""Leaves the first argument in s[6:7], and four times the work-item's id in v1."""


def execute(text, buffer=None, groups=1, local=32, options=(), **kernel):
    code = assemble(START + text.replace(" / ", "\n") + "\n s_endpgm")
    buffer = np.zeros(64, "u4") if buffer is None else buffer
    return launch(
        Kernel(code, **{"lds_bytes": 512, "scratch_bytes": 16} | kernel),
        "kernel",
        [buffer],
        groups,
        local,
        **dict(options),
    )


def registers_after(text, given, **kernel):
    """`given` holds rows of lanes for v2 and up. Returns as many."""
    data = np.array([np.broadcast_to(row, 32).copy().view("u4") for row in given])
    loads, stores = (
        [f"global_{kind}_b32 {x.format(n + 2)}, s[6:7] offset:{128 * n}" for n in range(len(data))]
        for kind, x in (("load", "v{}, v1"), ("store", "v1, v{}"))
    )
    settle = ["s_mov_b32 exec_lo, -1", "s_waitcnt 0", "s_waitcnt_depctr 0"]
    execute("\n".join([*loads, *settle, text, *settle, *stores]), data, **kernel)
    return data


F4, I4 = np.float32, np.int32
X = np.linspace(-3, 3, 32, dtype="f4")
H = np.float16([1.5, -2]).view("u4")[0]


def pair(low, high):
    return np.float16([low, high]).view("u4")[0]


@pytest.mark.parametrize(
    ("text", "source", "expected"),
    [
        ("v_add_f32 v2, -|v3|, 0.5 mul:4", X, 0.5 - abs(X)),  # IEEE mode ignores it
        ("v_mul_f32 v2, v3, v3 clamp", X, np.minimum(X * X, 1)),
        ("v_add_f32 v2, v3, 0 clamp", F4(np.nan), F4(0)),
        ("v_min_f32 v2, v3, 0", F4(-0.0), F4(-0.0)),
        ("v_max_f32 v2, v3, 0", F4(-0.0), F4(0.0)),
        ("v_max_f32 v2, v3, 2.0", F4(np.nan), F4(2)),
        ("v_cndmask_b32 v2, |v3|, v3, null", I4(-1), I4(0x7FFFFFFF)),
        ("v_sqrt_f32 v2, v3", F4(1e-40), F4(0)),
        ("v_mul_f32 v2, 2.0, v3", F4(1e-40), 2 * F4(1e-40)),
        ("s_denorm_mode 12 / v_mul_f32 v2, 2.0, v3", F4(-1e-40), F4(-0.0)),
        ("s_denorm_mode 3 / v_pk_add_f16 v2, v3, 0", pair(1e-7, 3), pair(0, 3)),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 1 / s_getreg_b32 s8, hwreg(1, 4, 4) / v_mov_b32 v2, s8",
            I4(0),
            I4(13),
        ),
        ("v_mov_b32 v2, v3 / v_add_f16 v2.h, v3.l, -v3.h", H, pair(1.5, 3.5)),
        ("v_pk_mul_f16 v2, v3, v3 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]", H, pair(-3, -2.25)),
        ("v_pk_add_f16 v2, v3, 1.0", H, pair(2.5, -2)),
        ("v_fma_mix_f32 v2, |v3|, v3, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]", H, F4(4)),
        ("v_fma_mixhi_f16 v2, v3, v3, 0 op_sel_hi:[1,1,0] clamp", H, I4(0x3C000007)),
        ("v_mov_b32 v2, 0 / v_pk_fmac_f16 v2, 2.0, v3", H, pair(3, -4)),
        ("v_add_nc_u32 v2, v3, -9 clamp", I4(L), I4(np.minimum(L - 9, -1))),
        ("v_sub_nc_i32 v2, 0x80000004, v3 clamp", I4(L), I4(np.maximum(4 - L, 0) - 2**31)),
        ("v_mov_b32 v2, v3 / v_dual_mov_b32 v3, 9 :: v_dual_add_nc_u32 v2, v3, v2", I4(L), I4(2 * L)),
        ("s_mov_b32 exec_lo, 0xf0 / v_mov_b32 v2, v3", I4(1), I4(np.where(L // 4 == 1, 1, 7))),
        ("s_mov_b32 exec_lo, 6 / v_cmp_ne_u32 s8, 2, v3 / s_mov_b32 exec_lo, -1 / v_mov_b32 v2, s8", I4(L), I4(2)),
        ("v_cmpx_gt_u32 3, v3 / v_mov_b32 v2, 0", I4(L), I4(7 * (L > 2))),
        ("s_mov_b32 exec_lo, 0 / v_writelane_b32 v2, 1, 4", I4(0), I4(np.where(L == 4, 1, 7))),
        (
            "s_mov_b32 exec_lo, 48 / v_readfirstlane_b32 s8, v3 / v_mov_b32 v2, s8",
            I4(L),
            I4(np.where(L // 2 == 2, 4, 7)),
        ),
        ("s_mov_b32 m0, 2 / v_movrels_b32 v2, v1", I4(L), I4(L)),
        ("s_mov_b32 m0, 1 / v_movreld_b32 v1, v3", I4(L), I4(L)),
        ("s_mov_b32 s9, 5 / s_mov_b32 m0, 1 / s_movrels_b32 s8, s8 / v_mov_b32 v2, s8", I4(0), I4(5)),
        (
            "s_mov_b64 s[8:9], s[6:7] / s_mov_b32 s10, 256 / s_buffer_load_b32 s12, s[8:11], 140 / s_waitcnt 0 / "
            "v_mov_b32 v2, s12",
            I4(L),
            I4(3),
        ),
        ("v_swap_b32 v2, v3", I4(L), I4(L)),
        (
            "v_mov_b32 v2, v3 quad_perm:[3,2,1,0] row_mask:1 bank_mask:6",
            I4(L),
            I4(np.where((L >= 4) & (L < 12), L ^ 3, 7)),
        ),
        ("v_add_nc_u32 v2, v3, v3 row_shl:2 bound_ctrl:1", I4(L), I4(L + (L + 2) * (L % 16 < 14))),
        ("v_mov_b32 v2, v3 row_ror:1", I4(L), I4(L & 16 | (L - 1) % 16)),
        ("s_mov_b32 exec_lo, -2 / v_mov_b32 v2, v3 row_xmask:1", I4(L), I4(np.where(L < 2, 7, L ^ 1))),
        ("v_mov_b32 v2, v3 dpp8:[7,6,5,4,3,2,1,0]", I4(L), I4(L ^ 7)),
        ("v_permlane16_b32 v2, v3, 0x11111111, 2", I4(L), I4(L & 16 | np.select([L % 16 < 8, L % 16 == 8], [1, 2]))),
        ("ds_swizzle_b32 v2, v3 offset:swizzle(ROTATE,0,3)", I4(L), I4((L + 3) % 32)),
        ("ds_store_2addr_b32 v1, v3, v0 offset0:32 offset1:64 / ds_load_b32 v2, v1 offset:128", X, X),
        ("v_mov_b32 v2, 0 / ds_store_b32 v2, v2 / ds_add_rtn_u32 v2, v2, v3", I4(2), I4(2 * L)),
        ("s_mov_b32 m0, 8 / ds_store_addtid_b32 v3 offset:4 / ds_load_b32 v2, v1 offset:12", X, X),
        ("v_mov_b32 v2, 0 / ds_store_b32 v2, v3 / ds_append v4 / ds_load_b32 v2, v2", I4(5), I4(37)),
        (
            "scratch_store_b32 off, v3, off offset:8 / scratch_load_d16_hi_b16 v2, off, off offset:8",
            I4(L),
            I4(L << 16 | 7),
        ),
        ("s_call_b64 s[8:9], f / s_branch e / f: v_mov_b32 v2, v3 / s_setpc_b64 s[8:9] / e:", X, X),
        (
            "s_mov_b32 s10, 16 / s_getpc_b64 s[8:9] / s_add_u32 s8, s8, s10 / s_addc_u32 s9, s9, 0 / "
            "s_setpc_b64 s[8:9] / s_endpgm / v_mov_b32 v2, v3",
            X,
            X,
        ),
    ],
)
def test_results(text, source, expected):
    assert_array_equal(registers_after(text, [I4(7), source])[0], np.broadcast_to(expected, 32).copy().view("u4"))


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)][: 1 + EVERYTHING])
def test_wmma_with_narrow_results(name, dtype):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 16, 16))
    rows = [*np.tile(a.astype(dtype).view("u4").T, 2), *np.tile(b.T.copy().astype(dtype).view("u4").T, 2), *[I4(7)] * 8]
    after = registers_after(f"v_wmma_{name}_16x16x16_{name} v[18:25], v[2:9], v[10:17], 1.0 op_sel:[0,0,1]", rows)
    assert_array_equal(after[16:].view(dtype)[:, 1::2].reshape(16, 16), a @ b + 1)
    assert (after[16:].view("u2")[:, ::2] == 7).all()


def plain_arithmetic():
    """Instructions that need nothing but their sources and their destination."""
    special = (
        "VCC",
        "PC",
        "VGPR",
        "SGPR",
        "EXEC",
        "MODE[",
        "MODE ",
        "from_lane",
        "require",
        "WAVE_STATUS",
        "D1",
        "SIMM",
    )
    names = [name for name, text in SEMANTICS.items() if "D0" in text and not any(word in text for word in special)]
    return [name for name in names if "dual" not in name and "swap" not in name]


@pytest.mark.parametrize("name", plain_arithmetic() if EVERYTHING else random.Random(0).sample(plain_arithmetic(), 40))
def test_native_code_agrees_with_the_interpreter(name):
    opcode, rng = BY_NAME[name][0], np.random.default_rng(0)
    data = np.concatenate([operands(rng, 4)[:, 32 * n : 32 * n + 32] for n in range(4)])
    if "transcendental" in opcode.flags:  # the emulator flushes denormals for these, and math functions may be off
        data = np.concatenate(
            [
                np.resize(
                    rng.uniform(0.1, 0.2, 128).astype(opcode.parameters[0].type.replace("f", "float")).view("u4"),
                    (32, 4),
                ).T
            ]
            * 4
        )
    state, args, before, after = {"MODE": 0x3F0}, [], [], []
    for parameter, key, first in zip(opcode.parameters, ("D0", "S0", "S1", "S2"), range(0, 16, 4)):
        key, words = (
            "S0" if parameter.name in ("src0", "ssrc0") else "S1" if parameter.name[-4:] == "src1" else key,
            -(-parameter.bits // 32),
        )
        state[key] = data[first : first + 4]
        if opcode.unit == "salu" or parameter.type == "mask":
            state[key] = np.repeat(state[key][:, :1], 32, axis=1)
            args.append(s[8 + first : 7 + first + words])
            before += [dsl.v_readlane_b32(s[8 + first + n], v[2 + first + n], 0) for n in range(words)]
            after += [dsl.v_mov_b32(v[2 + n], s[8 + n]) for n in range(words * (key == "D0"))]
        else:
            args.append(v[2 + first].l if parameter.bits == 16 else v[2 + first : 1 + first + words])
    state["OPSEL_HI"] = 0
    expected = run(SEMANTICS[name], name, **state)["D0"]
    text = "\n".join(map(str, ["s_cmp_eq_u32 0, 1", *before, build(name, args, {}), *after]))
    actual = registers_after(text, data)[: len(expected)]
    if name.startswith("v_cmp"):
        actual, expected = actual >> L & 1, expected >> L & 1
    elif opcode.parameters[0].bits == 16:
        actual, expected = actual & 0xFFFF, expected & 0xFFFF
    if "transcendental" in opcode.flags:
        assert np.abs(actual.astype(int) - expected).max() <= 3
    else:
        assert_array_equal(canonical(actual, name), canonical(expected, name))


LOAD = "global_load_b32 v2, v1, s[6:7]"
WMMA = "v_wmma_f32_16x16x16_f16 v[8:15], v[16:23], v[16:23], 0"


@pytest.mark.parametrize(
    ("before", "cure", "after", "message"),
    [
        (LOAD, "s_waitcnt vmcnt(0)", "v_mov_b32 v3, v2", "v2 is read before"),
        (LOAD, "s_waitcnt vmcnt(0)", "v_mov_b32 v2, 0", "v2 is written before"),
        (
            f"{LOAD} / global_load_b32 v3, v1, s[6:7] / s_waitcnt vmcnt(2)",
            "s_waitcnt vmcnt(1)",
            "v_mov_b32 v4, v2",
            "vmcnt.1",
        ),
        (
            f"{LOAD} / global_store_b32 v1, v1, s[6:7] / s_waitcnt vmcnt(1)",
            "s_waitcnt vmcnt(0)",
            "v_mov_b32 v4, v2",
            "vmcnt.0",
        ),
        ("ds_load_b32 v2, v1 / ds_store_b32 v1, v1", "s_waitcnt lgkmcnt(1)", "v_fmac_f32 v2, v1, v1", "lgkmcnt.1"),
        (
            "s_load_b32 s8, s[6:7] / s_load_b32 s9, s[6:7] / s_waitcnt lgkmcnt(1)",
            "s_waitcnt lgkmcnt(0)",
            "s_mov_b32 s10, s8",
            "s8 is read",
        ),
        ("v_exp_f32 v2, v1" + " / v_nop" * 5, "v_nop", "v_mov_b32 v3, v2", "transcendental"),
        ("v_exp_f32 v2, v1 / v_log_f32 v4, v1", "v_log_f32 v5, v1", "v_mov_b32 v3, v2", "transcendental"),
        ("v_rcp_f32 v2, v1", "s_waitcnt_depctr depctr_va_vdst(0)", "v_mov_b32 v3, v2", "transcendental"),
        (WMMA, "v_nop", "v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[16:23], 0", "WMMA just before"),
        ("v_cmpx_eq_u32 v0, v0 / v_nop", "v_mov_b32 v3, v3", "v_permlanex16_b32 v2, v1, 0, 0", "permlane"),
        (LOAD, "s_waitcnt vmcnt(0)", "s_barrier", "vmcnt"),
        ("ds_store_b32 v1, v1", "s_waitcnt lgkmcnt(0)", "s_barrier", "lgkmcnt"),
        ("ds_load_b32 v2, v1", "s_waitcnt lgkmcnt(0)", "s_barrier", "lgkmcnt"),
        ("global_store_b32 v1, v1, s[6:7] / s_waitcnt 0", "s_waitcnt_vscnt null, 0", "s_barrier", "vscnt"),
        ("global_store_b32 v1, v1, s[6:7] / s_waitcnt_vscnt null, 0 / s_barrier", "buffer_gl0_inv", LOAD, "gl0_inv"),
        (
            "s_mov_b32 s8, 1 / again:",
            "s_waitcnt vmcnt(0)",
            f"v_mov_b32 v3, v2 / {LOAD} / s_sub_u32 s8, s8, 1 / s_cbranch_scc0 again",
            "v2 is read",
        ),
    ],
)
def test_hazards(before, cure, after, message):
    with pytest.raises(EmulationError, match=message) as error:
        execute(f"{before} / {after}")
    assert str(error.value.position.instruction).startswith(after.split()[0])
    execute(f"{before} / {cure} / {after}")
    execute(f"{before} / {after}", options={"checks": False})


def test_a_barrier_need_not_wait_for_private_memory():
    text = "scratch_store_b32 off, v2, off / scratch_load_b32 v3, off, off / s_barrier / s_waitcnt vmcnt(0)"
    before, after = registers_after(text, [X, F4(9)])
    assert (before == after).all()


@pytest.mark.parametrize(("mode", "sum_by", "root_by"), [(0x3F0, 1, 1), (0x300, 1, 1), (0x1F0, 1, 4), (0x1C0, 4, 4)])
def test_output_modifiers_depend_on_the_mode(mode, sum_by, root_by):
    total, root = registers_after("v_add_f32 v2, v2, 1.0 mul:4 / v_sqrt_f32 v3, v3 mul:4", [X, F4(9)], mode=mode)
    assert (total.view("f4") == (X + 1) * sum_by).all() and (root.view("f4") == 3 * root_by).all()


@pytest.mark.parametrize(
    ("numerator", "denominator", "scaled", "vcc"),
    [
        (1, 4, 1, False),
        (0, 1, np.nan, True),
        (1, 0, np.nan, True),
        (0, 0, np.nan, False),
        (2.0**-96, 1, 2.0**-32, True),
        (2.0**-95, 1, 2.0**-95, False),
        (2.0**-140, 2.0**-140, 2.0**-76, False),
        (1, 2.0**-140, 1, True),
        (2.0**-103, 2.0**-20, 2.0**-39, False),
        (2.0**-102, 2.0**-20, 2.0**-102, False),
        (2.0**40, 2.0**126, 2.0**-24, False),
        (2.0**30, 2.0**126, 2.0**30, True),
    ],
)
def test_div_scale_goes_by_the_exponent_fields(numerator, denominator, scaled, vcc):
    text = "v_div_scale_f32 v2, vcc_lo, v2, v3, v2 / v_cndmask_b32 v3, 0, 1, vcc_lo"
    value, flag = registers_after(text, [F4(numerator), F4(denominator)])
    assert_array_equal(value.view("f4"), F4(scaled))
    assert (flag == vcc).all()


def test_a_hazard_counts_only_where_a_wave_meets_it():
    text = f"{LOAD} / s_cmp_eq_u32 s2, 5 / s_cbranch_scc1 skip / s_waitcnt vmcnt(0) / skip: v_mov_b32 v3, v2"
    assert execute(text, groups=5).by_name["v_mov_b32"] == 5
    with pytest.raises(EmulationError, match=r"group \(5, 0, 0\), wave 0"):
        execute(text, groups=9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{LOAD} offset:12", "wave 1, lane 29: the access at byte 256 reaches outside argument 0, which has 256"),
        (
            "global_store_b32 v1, v1, s[6:7] offset:-4",
            "wave 0, lane 0: the access at byte -4 reaches outside argument 0",
        ),
        ("global_load_b128 v[2:5], v1, s[6:7]", "wave 1, lane 29"),
        ("v_mov_b32 v2, 0 / global_load_b32 v3, v[1:2], off", "the address 0x0 is in no buffer"),
        ("s_load_b32 s8, s[6:7], 256", "byte 256 reaches outside argument 0"),
        ("ds_store_2addr_b32 v1, v1, v1 offset1:65", "wave 1, lane 31: the access at byte 512 reaches outside the LDS"),
        ("scratch_load_b64 v[2:3], off, off offset:12", "outside its scratch, which has 16"),
        (
            "s_mov_b64 s[8:9], s[6:7] / s_mov_b32 s10, 8 / s_buffer_load_b64 s[12:13], s[8:11], 4",
            "its buffer descriptor",
        ),
        ("v_mov_b32 v8, 0", "v8 is beyond the 8 VGPRs"),
        ("s_mov_b32 m0, 7 / v_movrels_b32 v2, v1", "beyond the last VGPR"),
        ("v_mad_u64_u32 v[2:3], null, v3, v1, 0", "overlaps a source"),
        ("buffer_load_b32 v2, off, s[0:3], 0", "buffer_load_b32 is not emulated"),
        (".long 0xffffffff", "invalid instruction ffffffff"),
        ("s_branch 99", "jumps outside"),
        ("s_setpc_b64 s[6:7]", "jumps outside"),
        ("s_trap 2", "trapped"),
        ("s_round_mode 1", "only rounding to nearest"),
        ("forever: s_branch forever", "more than max_instructions"),
    ],
)
def test_faults(text, message):
    with pytest.raises(EmulationError, match=r"group \(0, 0, 0\)") as error:
        execute(text, groups=50, local=64, vgprs=8, options={"max_instructions": 10**5})
    assert message in str(error.value)
    execute(f"s_endpgm / {text}", vgprs=8)


def test_other_faults():
    with pytest.raises(EmulationError, match="read-only"):
        execute("global_store_b32 v1, v1, s[6:7]", np.frombuffer(bytes(256), "u4"))
    with pytest.raises(EmulationError, match="lane 16: lanes 16 to 31"):
        execute(f"v_mov_b32 v16, v0 / {WMMA}")
    with pytest.raises(EmulationError, match="past the end"):
        launch(Kernel(assemble("s_nop 0")), "kernel", [], 1, 1)
    with pytest.raises(IrkitError, match="stopped after"):
        execute("forever: s_branch forever", groups=4, options={"timeout": 0.05})
    execute(f"s_mov_b32 exec_lo, 1 / {LOAD} offset:252")


def test_a_spinning_wave_lets_the_others_run():
    spin = "ds_load_b32 v3, v2 / s_waitcnt lgkmcnt(0) / v_cmp_eq_u32 vcc_lo, 0, v3 / s_cbranch_vccz spin"
    text = f"v_mov_b32 v2, 0 / v_cmp_lt_u32 vcc_lo, 31, v0 / s_cbranch_vccz spin / ds_store_b32 v2, v2 / spin: {spin}"
    assert execute(text, local=64).by_name["s_endpgm"] == 2


def test_traces_and_counts():
    steps = []
    counts = execute("s_barrier", groups=2, local=40, options={"trace": steps.append})
    assert counts.by_kind == {"smem": 4, "valu": 4, "control": 12} and counts.total == len(steps)
    assert str(steps[6]) == "group (0, 0, 0) wave 1 exec 000000ff +0x00c: s_waitcnt lgkmcnt(0)"
    assert_array_equal(steps[2].vgprs[1], 4 * L)
    with pytest.raises(ZeroDivisionError):
        execute("", options={"trace": lambda step: 1 / 0})


def test_counts_are_the_same_without_a_trace():
    loop = "s_mov_b32 s8, 3 / s_nop 0 / again: s_nop 0 / s_nop 0 / s_barrier / s_nop 0 / s_sub_u32 s8, s8, 1"
    text = f"{loop} / s_cbranch_scc0 again / s_nop 0"
    assert execute(text, local=64) == execute(text, local=64, options={"trace": id})
    assert execute(text).by_name["s_nop"] == 14


def test_a_warm_start_needs_no_compiler():
    script = """
import sys
from irkit.backends.rdna3 import Kernel, launch
from irkit.isa.rdna3 import assemble
launch(Kernel(assemble("v_mov_b32 v1, 3\\ns_endpgm")), "kernel", [], 1, 1)
print("xdsl" in sys.modules)
"""
    assert [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)][1] == "False\n"


@pytest.mark.parametrize("cpu", PRESETS)
def test_it_compiles_for_every_host(cpu):
    for text in ("v_fma_f16 v0.l, v1.l, s0, v2.h", "v_ldexp_f32 v0, v1, v2", "global_load_b32 v0, v1, s[0:1]"):
        code, _ = compile_handler(describe(decode(assemble(text)), True)[0], PRESETS[cpu])
        assert code[18] == {"x86_64": 62, "aarch64": 183}[PRESETS[cpu].arch]


def test_ctrl_c_stops_a_launch():
    execute("s_branch 0")
    interrupt = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        execute("forever: s_branch forever", groups=4, options={"max_instructions": 10**15})
    assert execute("", groups=4).by_name["s_endpgm"] == 4


def test_what_is_left_out():
    families = ("buffer_", "ds_gws", "ds_ordered", "ds_bvh", "s_sendmsg", "s_subvector", "s_endpgm_")
    others = {"s_rfe_b64", "s_setkill", "s_sethalt", "v_illegal", "ds_add_gs_reg_rtn", "ds_sub_gs_reg_rtn"}
    assert {name for name in BY_NAME.keys() - SEMANTICS.keys() if not name.startswith(families)} == others
