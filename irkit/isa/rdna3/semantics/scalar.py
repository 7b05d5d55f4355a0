"""Scalar arithmetic and control flow."""

from __future__ import annotations

from collections.abc import Iterator

Rows = Iterator[tuple[str, str]]

NOTHING = "nop()"
RELATIONS = {"eq": "==", "lg": "!=", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_LOGIC = {
    "and": "{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "nand": "~({a} & {b})",
    "nor": "~({a} | {b})",
    "xnor": "~({a} ^ {b})",
    "and_not0": "~{a} & {b}",
    "or_not0": "~{a} | {b}",
    "and_not1": "{a} & ~{b}",
    "or_not1": "{a} | ~{b}",
}
_BRANCHES = {
    "scc0": "!SCC",
    "scc1": "SCC",
    "vccz": "VCCZ",
    "vccnz": "!VCCZ",
    "execz": "EXECZ",
    "execnz": "!EXECZ",
}
_WITHOUT_EFFECT = """
    s_nop s_sleep s_clause s_delay_alu s_set_inst_prefetch_distance s_setprio s_version s_wakeup s_wait_idle
    s_wait_event s_waitcnt s_waitcnt_depctr s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_expcnt s_waitcnt_lgkmcnt
    s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_icache_inv s_dcache_inv s_gl1_inv s_atc_probe
    s_atc_probe_buffer buffer_gl0_inv buffer_gl1_inv v_nop v_pipeflush ds_nop v_permlane64_b32
"""
"""These change only timing, or nothing at all in a wave of 32."""


# fmt: off
def bit_scans(prefix: str, n: int) -> Rows:
    """Each gives -1 when there is no such bit."""
    yield f"{prefix}_ctz_i32_b{n}", f"D0.i32 = S0.u{n} == 0 ? -1 : count_ones(~S0.u{n} & (S0.u{n} - 1U))"
    yield f"{prefix}_clz_i32_u{n}", f"D0.i32 = S0.u{n} == 0 ? -1 : leading_zeros(S0.u{n})"
    yield f"{prefix}_cls_i32{'_i64' if n == 64 else ''}", (
        f"unlike_sign = S0.i{n} ^ (S0.i{n} >> {n - 1});\nD0.i32 = unlike_sign == 0 ? -1 : leading_zeros(unlike_sign)"
    )


def _of_width(n: int) -> Rows:
    u, low = f"u{n}", f"[{n.bit_length() - 2} : 0]"
    one, nonzero = f"{n}'1U", f";\nSCC = D0.{u} != 0"
    for name, formula in _LOGIC.items():
        yield f"s_{name}_b{n}", f"D0.{u} = {formula.format(a=f'S0.{u}', b=f'S1.{u}')}{nonzero}"
        update = f"EXEC.{u} = {formula.format(a=f'S0.{u}', b=f'EXEC.{u}')};\nSCC = EXEC.{u} != 0"
        yield f"s_{name}_saveexec_b{n}", f"D0.{u} = EXEC.{u};\n{update}"
        yield f"s_{name}_wrexec_b{n}", f"{update};\nD0.{u} = EXEC.{u}"
    yield from bit_scans("s", n)
    yield f"s_mov_b{n}", "D0 = S0"
    yield f"s_cmov_b{n}", "D0 = SCC ? S0 : D0"
    yield f"s_cselect_b{n}", "D0 = SCC ? S0 : S1"
    yield f"s_not_b{n}", f"D0.{u} = ~S0.{u}{nonzero}"
    yield f"s_brev_b{n}", f"D0.{u} = S0.{u}[0 : {n - 1}]"
    yield f"s_lshl_b{n}", f"D0.{u} = S0.{u} << S1{low}{nonzero}"
    yield f"s_lshr_b{n}", f"D0.{u} = S0.{u} >> S1{low}{nonzero}"
    yield f"s_ashr_i{n}", f"D0.i{n} = S0.i{n} >> S1{low}{nonzero}"
    yield f"s_bfm_b{n}", f"D0.{u} = ({one} << S0{low}) - 1U << S1{low}"
    yield f"s_bfe_u{n}", f"D0.{u} = S0.{u} >> S1{low} & ({one} << S1[22 : 16]) - 1U{nonzero}"
    yield f"s_bfe_i{n}", f"D0.i{n} = signext_from_bit(S0.i{n} >> S1{low}, S1[22 : 16]){nonzero}"
    yield f"s_quadmask_b{n}", f"D0.{u} = 0;\nfor q in 0 : {n // 4 - 1} do D0[q] = S0[4 * q +: 4] != 0 endfor{nonzero}"
    yield f"s_wqm_b{n}", f"for q in 0 : {n // 4 - 1} do D0[4 * q +: 4] = S0[4 * q +: 4] != 0 ? 15 : 0 endfor{nonzero}"
    for bit in (0, 1):
        yield f"s_bitset{bit}_b{n}", f"D0.{u}[S0{low}] = 1'{bit}U"
        yield f"s_bitcmp{bit}_b{n}", f"SCC = {'' if bit else '!'}S0.{u}[S1{low}]"
        yield f"s_bcnt{bit}_i32_b{n}", f"D0.i32 = count_ones({'' if bit else '~'}S0.{u});\nSCC = D0.i32 != 0"
    yield f"s_movrels_b{n}", f"D0 = SGPR[SRC0 + M0].b{n}"
    yield f"s_movreld_b{n}", "SGPR[DST + M0] = S0"


def _arithmetic() -> Rows:
    unsigned = {"add": "+ S1.u32", "sub": "- S1.u32", "addc": "+ S1.u32 + SCC", "subb": "- S1.u32 - SCC"}
    unsigned |= {f"lshl{n}_add": f"* {1 << n}U + S1.u32" for n in (1, 2, 3, 4)}
    for name, rest in unsigned.items():
        yield f"s_{name}_u32", f"exact = 64'U(S0.u32) {rest};\nD0.u32 = exact;\nSCC = exact[63 : 32] != 0"
    signed = {"add": "S0.i32) + S1.i32", "sub": "S0.i32) - S1.i32", "addk": "D0.i32) + SIMM16.i16"}
    for name, formula in signed.items():
        yield f"s_{name}_i32", f"exact = 64'I({formula};\nD0.i32 = exact;\nSCC = exact != D0.i32"
    for t, immediate in (("i32", "i16"), ("u32", "u16")):
        yield f"s_min_{t}", f"D0.{t} = min(S0.{t}, S1.{t});\nSCC = S0.{t} < S1.{t}"
        yield f"s_max_{t}", f"D0.{t} = max(S0.{t}, S1.{t});\nSCC = S0.{t} >= S1.{t}"
        for unit in "sv":
            yield f"{unit}_mul_hi_{t}", f"D0.{t} = 64'{t[0].upper()}(S0.{t}) * S1.{t} >> 32"
        for name, symbol in RELATIONS.items():
            yield f"s_cmp_{name}_{t}", f"SCC = S0.{t} {symbol} S1.{t}"
            yield f"s_cmp_{name}_u64", f"SCC = S0.u64 {symbol} S1.u64"
            yield f"s_cmpk_{name}_{t}", f"SCC = S0.{t} {symbol} SIMM16.{immediate}"
    halves = {"l": "[15 : 0]", "h": "[31 : 16]"}
    for a, low in halves.items():
        yield from ((f"s_pack_{a}{b}_b32_b16", f"D0 = {{S1{high}, S0{low}}}") for b, high in halves.items())
    yield from ((f"s_sext_i32_i{n}", f"D0.i32 = S0.i{n}") for n in (8, 16))
    yield "s_mul_i32", "D0.i32 = S0.i32 * S1.i32"
    yield "s_abs_i32", "D0.i32 = abs(S0.i32);\nSCC = D0.i32 != 0"
    yield "s_absdiff_i32", "D0.i32 = abs(S0.i32 - S1.i32);\nSCC = D0.i32 != 0"
    yield "s_movk_i32", "D0.i32 = SIMM16.i16"
    yield "s_cmovk_i32", "D0.i32 = SCC ? SIMM16.i16 : D0.i32"
    yield "s_mulk_i32", "D0.i32 *= SIMM16.i16"
    yield "s_bitreplicate_b64_b32", "for n in 0 : 31 do D0[2 * n +: 2] = {S0[n], S0[n]} endfor"
    yield "s_movrelsd_2_b32", "SGPR[DST + M0[25 : 16]] = SGPR[SRC0 + M0[9 : 0]]"


def _control() -> Rows:
    jump, nearest = "PC += 4 * SIMM16.i16 + 4", '"only rounding to nearest is emulated"'
    yield from ((name, NOTHING) for name in _WITHOUT_EFFECT.split())
    for name, condition in _BRANCHES.items():
        yield f"s_cbranch_{name}", f"if {condition} then {jump} else PC += 4 endif"
    for name in ("sys", "user", "sys_or_user", "sys_and_user"):
        yield f"s_cbranch_cdbg{name}", "PC += 4 // no debugger is attached"
    yield "s_branch", jump
    yield "s_call_b64", f"D0.u64 = PC + 4;\n{jump}"
    yield "s_getpc_b64", "D0.u64 = PC + 4"
    yield "s_setpc_b64", "PC = S0.u64"
    yield "s_swappc_b64", "D0.u64 = PC + 4;\nPC = S0.u64"
    yield "s_endpgm", "WAVE_STATUS.ENDED = 1'1U"
    yield "s_barrier", "WAVE_STATUS.IN_BARRIER = 1'1U"
    yield "s_trap", 'require(0, "the kernel trapped")'
    yield "s_code_end", 'require(0, "the wave ran past the end of its code")'
    yield "s_sendmsg", 'require(SIMM16.u16 == 3, "the only message that is emulated is MSG_DEALLOC_VGPRS")'
    yield "s_round_mode", f"require(SIMM16[3 : 0] == 0, {nearest})"
    yield "s_denorm_mode", "MODE[7 : 4] = SIMM16[3 : 0]"
    field = """
        require(SIMM16[5 : 0] == 1, "the only hardware register that is emulated is HW_REG_MODE");
        start = SIMM16[10 : 6];
        ones = (2U << SIMM16[15 : 11]) - 1U;"""
    yield "s_getreg_b32", f"{field}\n        D0.u32 = MODE >> start & ones"
    for name, source in (("s_setreg_b32", "S0"), ("s_setreg_imm32_b32", "SIMM32")):
        yield name, f"""{field}
        MODE ^= (MODE ^ {source} << start) & ones << start;
        require(MODE[3 : 0] == 0, {nearest})"""


def definitions() -> Rows:
    for rows in (_of_width(32), _of_width(64), _arithmetic(), _control()):
        yield from rows
