builtin.module attributes {irkit.target = #irkit.target<triple = "aarch64-unknown-linux-gnu", features = "neon", vector_bits = 128, registers = 32, l1 = 65536, l2 = 1048576, threads = 2>} {
  arm64.func @kernel.sum(%0: !arm64.x, %1: !arm64.x, %2: !arm64.x) attributes {flops = 12 : i64, bytes = 48 : i64} {
    %3 = arm64.movi.2d.zero : !arm64.v
    %4 = arm64.ldr.x %0, 0 : !arm64.x
    %5 = arm64.ldr.s %4, 0 in 0 : !arm64.v
    %6 = arm64.fadd.s %5, %3 : !arm64.v
    %7 = arm64.ldr.s %4, 20 in 0 : !arm64.v
    %8 = arm64.fadd.s %7, %3 : !arm64.v
    %9 = arm64.ldr.s %4, 4 in 0 : !arm64.v
    %10 = arm64.fadd.s %9, %6 : !arm64.v
    %11 = arm64.ldr.s %4, 24 in 0 : !arm64.v
    %12 = arm64.fadd.s %11, %8 : !arm64.v
    %13 = arm64.ldr.s %4, 8 in 0 : !arm64.v
    %14 = arm64.fadd.s %13, %10 : !arm64.v
    %15 = arm64.ldr.s %4, 28 in 0 : !arm64.v
    %16 = arm64.fadd.s %15, %12 : !arm64.v
    %17 = arm64.ldr.s %4, 12 in 0 : !arm64.v
    %18 = arm64.fadd.s %17, %14 : !arm64.v
    %19 = arm64.ldr.s %4, 32 in 0 : !arm64.v
    %20 = arm64.fadd.s %19, %16 : !arm64.v
    %21 = arm64.ldr.s %4, 16 in 0 : !arm64.v
    %22 = arm64.fadd.s %21, %18 : !arm64.v
    %23 = arm64.ldr.s %4, 36 in 0 : !arm64.v
    %24 = arm64.fadd.s %23, %20 : !arm64.v
    %25 = arm64.fsqrt.s %22 : !arm64.v
    %26 = arm64.ldr.x %0, 8 : !arm64.x
    arm64.str.s %25, %26, 0 in 1
    %27 = arm64.fsqrt.s %24 : !arm64.v
    arm64.str.s %27, %26, 4 in 1
    arm64.ret
  }
  arm64.func @kernel.div(%0: !arm64.x, %1: !arm64.x, %2: !arm64.x) attributes {flops = 0 : i64, bytes = 40 : i64} {
    %3 = arm64.movi.2d.zero : !arm64.v
    %4 = arm64.literal.q 4294967295, 0 : !arm64.v
    %5 = arm64.ldr.x %0, 0 : !arm64.x
    %6 = arm64.ldr.q %5, 0 in 0 : !arm64.v
    %7 = arm64.movi.4s 32, 0 : !arm64.v
    %8 = arm64.umin.4s %6, %7 : !arm64.v
    %9 = arm64.sshl.4s %6, %8 : !arm64.v
    %10 = arm64.umov.s %9, 0 : !arm64.x
    %11 = arm64.umov.s %6, 0 : !arm64.x
    %12 = arm64.sdiv.w %10, %11 : !arm64.x
    %13 = arm64.cmp.w.imm %11, 0 : !arm64.flags
    %14 = arm64.csinv.w %12, %12, %13, ne : !arm64.x
    %15 = arm64.umov.s %9, 1 : !arm64.x
    %16 = arm64.umov.s %6, 1 : !arm64.x
    %17 = arm64.sdiv.w %15, %16 : !arm64.x
    %18 = arm64.cmp.w.imm %16, 0 : !arm64.flags
    %19 = arm64.csinv.w %17, %17, %18, ne : !arm64.x
    %20 = arm64.umov.s %9, 2 : !arm64.x
    %21 = arm64.umov.s %6, 2 : !arm64.x
    %22 = arm64.sdiv.w %20, %21 : !arm64.x
    %23 = arm64.cmp.w.imm %21, 0 : !arm64.flags
    %24 = arm64.csinv.w %22, %22, %23, ne : !arm64.x
    %25 = arm64.umov.s %9, 3 : !arm64.x
    %26 = arm64.umov.s %6, 3 : !arm64.x
    %27 = arm64.sdiv.w %25, %26 : !arm64.x
    %28 = arm64.cmp.w.imm %26, 0 : !arm64.flags
    %29 = arm64.csinv.w %27, %27, %28, ne : !arm64.x
    %30 = arm64.dup.4s %14 : !arm64.v
    %31 = arm64.ins.s %30, %19, 1 : !arm64.v
    %32 = arm64.ins.s %31, %24, 2 : !arm64.v
    %33 = arm64.ins.s %32, %29, 3 : !arm64.v
    %34 = arm64.ldr.x %0, 8 : !arm64.x
    arm64.str.q %33, %34, 0 in 1
    %35 = arm64.uzp1.8h %4, %4 : !arm64.v
    %36 = arm64.umov.d %35, 0 : !arm64.x
    %37 = arm64.mvn.x %36 : !arm64.x
    %38 = arm64.and.x.imm %37, 281479271743489 : !arm64.x
    arm64.cbnz %38, x ^bb1, ^bb3
  ^bb1:
    %39 = arm64.and.x.imm %36, 281479271743489 : !arm64.x
    arm64.cbnz %39, x ^bb2, ^bb4(%3)
  ^bb2:
    %40 = arm64.add.x.imm %5, 16 : !arm64.x
    %41 = arm64.ld1.s.if %3, %40, %36, 0, 0 in 0 : !arm64.v
    %42 = arm64.add.x.imm %5, 20 : !arm64.x
    %43 = arm64.ld1.s.if %41, %42, %36, 1, 16 in 0 : !arm64.v
    %44 = arm64.add.x.imm %5, 24 : !arm64.x
    %45 = arm64.ld1.s.if %43, %44, %36, 2, 32 in 0 : !arm64.v
    %46 = arm64.add.x.imm %5, 28 : !arm64.x
    %47 = arm64.ld1.s.if %45, %46, %36, 3, 48 in 0 : !arm64.v
    mach.jump ^bb4(%47)
  ^bb3:
    %48 = arm64.ldr.q %5, 16 in 0 : !arm64.v
    mach.jump ^bb4(%48)
  ^bb4(%49: !arm64.v):
    %50 = arm64.umin.4s %49, %7 : !arm64.v
    %51 = arm64.sshl.4s %49, %50 : !arm64.v
    %52 = arm64.umov.s %51, 0 : !arm64.x
    %53 = arm64.umov.s %49, 0 : !arm64.x
    %54 = arm64.sdiv.w %52, %53 : !arm64.x
    %55 = arm64.cmp.w.imm %53, 0 : !arm64.flags
    %56 = arm64.csinv.w %54, %54, %55, ne : !arm64.x
    %57 = arm64.umov.s %51, 1 : !arm64.x
    %58 = arm64.umov.s %49, 1 : !arm64.x
    %59 = arm64.sdiv.w %57, %58 : !arm64.x
    %60 = arm64.cmp.w.imm %58, 0 : !arm64.flags
    %61 = arm64.csinv.w %59, %59, %60, ne : !arm64.x
    %62 = arm64.umov.s %51, 2 : !arm64.x
    %63 = arm64.umov.s %49, 2 : !arm64.x
    %64 = arm64.sdiv.w %62, %63 : !arm64.x
    %65 = arm64.cmp.w.imm %63, 0 : !arm64.flags
    %66 = arm64.csinv.w %64, %64, %65, ne : !arm64.x
    %67 = arm64.umov.s %51, 3 : !arm64.x
    %68 = arm64.umov.s %49, 3 : !arm64.x
    %69 = arm64.sdiv.w %67, %68 : !arm64.x
    %70 = arm64.cmp.w.imm %68, 0 : !arm64.flags
    %71 = arm64.csinv.w %69, %69, %70, ne : !arm64.x
    %72 = arm64.dup.4s %56 : !arm64.v
    %73 = arm64.ins.s %72, %61, 1 : !arm64.v
    %74 = arm64.ins.s %73, %66, 2 : !arm64.v
    %75 = arm64.ins.s %74, %71, 3 : !arm64.v
    arm64.cbnz %38, x ^bb5, ^bb7
  ^bb5:
    %76 = arm64.and.x.imm %36, 281479271743489 : !arm64.x
    arm64.cbnz %76, x ^bb6, ^bb8
  ^bb6:
    %77 = arm64.add.x.imm %34, 16 : !arm64.x
    arm64.st1.s.if %75, %77, %36, 0, 0 in 1
    %78 = arm64.add.x.imm %34, 20 : !arm64.x
    arm64.st1.s.if %75, %78, %36, 1, 16 in 1
    %79 = arm64.add.x.imm %34, 24 : !arm64.x
    arm64.st1.s.if %75, %79, %36, 2, 32 in 1
    %80 = arm64.add.x.imm %34, 28 : !arm64.x
    arm64.st1.s.if %75, %80, %36, 3, 48 in 1
    mach.jump ^bb8
  ^bb7:
    arm64.str.q %75, %34, 16 in 1
    mach.jump ^bb8
  ^bb8:
    arm64.ret
  }
  arm64.func @irkit_main(%0: !arm64.x, %1: !arm64.x) attributes {irkit.signature = (memref<2x5xf32>, memref<5xi32>) -> (memref<2xf32>, memref<5xi32>), irkit.arena = 0 : i64} {
    %2 = arm64.ldr.x %0, 0 : !arm64.x
    %3 = arm64.ldr.x %0, 16 : !arm64.x
    %4 = arm64.frame local, 0, 16 : !arm64.x
    arm64.str.x %2, %4, 0
    arm64.str.x %3, %4, 8
    %5 = arm64.address @kernel.sum : !arm64.x
    %6 = arm64.movz.x 1, 0 : !arm64.x
    %7 = arm64.movz.x 0, 0 : !arm64.x
    arm64.call @irkit.launch(%5, %4, %6, %1, %7, %6)
    %8 = arm64.ldr.x %0, 8 : !arm64.x
    %9 = arm64.ldr.x %0, 24 : !arm64.x
    arm64.str.x %8, %4, 0
    arm64.str.x %9, %4, 8
    %10 = arm64.address @kernel.div : !arm64.x
    arm64.call @irkit.launch(%10, %4, %6, %1, %7, %6)
    arm64.ret
  }
}
