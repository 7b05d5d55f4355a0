"""`irkit.launch` on one thread, for an executable without the pool and for the emulator."""

from irkit.isa.arm64.assembler import parse_line

_TEXT = """
    stp x29, x30, [sp, #-64]!
    add x29, sp, #0
    stp x19, x20, [sp, #16]
    stp x21, x22, [sp, #32]
    stp x23, x24, [sp, #48]
    mrs x24, fpcr  // kernels run in the default floating-point mode
    movz x23, #0
    cbz x24, ready
    msr fpcr, x23
ready:
    mov x19, x0  // the kernel
    mov x20, x1  // its arguments
    mov x21, x2  // the number of groups
    mov x22, x3  // scratch
group:
    mov x0, x20
    mov x1, x22
    mov x2, x23
    blr x19
    add x23, x23, #1
    cmp x23, x21
    b.lo group
    cbz x24, done
    msr fpcr, x24
done:
    ldp x23, x24, [sp, #48]
    ldp x21, x22, [sp, #32]
    ldp x19, x20, [sp, #16]
    ldp x29, x30, [sp], #64
    ret
"""
SERIAL_LAUNCH = [line for text in _TEXT.splitlines() for line in parse_line(text)]
