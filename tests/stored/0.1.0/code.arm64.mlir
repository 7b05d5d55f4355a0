builtin.module attributes {irkit.target = #irkit.target<triple = "aarch64-unknown-linux-gnu", features = "neon", vector_bits = 128, registers = 32, l1 = 65536, l2 = 1048576, threads = 2>} {
  arm64.func @kernel.sum(%0: !arm64.x<0>, %1: !arm64.x<1>, %2: !arm64.x<2>) attributes {flops = 12 : i64, bytes = 48 : i64} {
    %3, %4 = arm64.ldp.x %0, 0 : !arm64.x<0>, !arm64.x<1>
    %5, %6 = arm64.ldp.s %3, 0 in 0 : !arm64.v<0>, !arm64.v<1>
    %7 = arm64.movi.2d.zero : !arm64.v<2>
    %8 = arm64.fadd.s %5, %7 : !arm64.v<0>
    %9, %10 = arm64.ldp.s %3, 20 in 0 : !arm64.v<3>, !arm64.v<4>
    %11 = arm64.fadd.s %9, %7 : !arm64.v<2>
    %12 = arm64.fadd.s %6, %8 : !arm64.v<0>
    %13 = arm64.fadd.s %10, %11 : !arm64.v<1>
    %14, %15 = arm64.ldp.s %3, 8 in 0 : !arm64.v<2>, !arm64.v<3>
    %16 = arm64.fadd.s %14, %12 : !arm64.v<0>
    %17, %18 = arm64.ldp.s %3, 28 in 0 : !arm64.v<2>, !arm64.v<4>
    %19 = arm64.fadd.s %17, %13 : !arm64.v<1>
    %20 = arm64.fadd.s %15, %16 : !arm64.v<0>
    %21 = arm64.fadd.s %18, %19 : !arm64.v<1>
    %22 = arm64.ldr.s %3, 16 in 0 : !arm64.v<2>
    %23 = arm64.fadd.s %22, %20 : !arm64.v<0>
    %24 = arm64.ldr.s %3, 36 in 0 : !arm64.v<2>
    %25 = arm64.fadd.s %24, %21 : !arm64.v<1>
    %26 = arm64.fsqrt.s %23 : !arm64.v<0>
    %27 = arm64.fsqrt.s %25 : !arm64.v<1>
    arm64.stp.s %26, %27, %4, 0 in 1
    arm64.ret
  }
  arm64.func @kernel.div(%0: !arm64.x<0>, %1: !arm64.x<1>, %2: !arm64.x<2>) attributes {flops = 0 : i64, bytes = 40 : i64} {
    %3 = arm64.ldr.x %0, 0 : !arm64.x<1>
    %4 = arm64.ldr.q %3, 0 in 0 : !arm64.v<0>
    %5 = arm64.movi.4s 32, 0 : !arm64.v<1>
    %6 = arm64.umin.4s %4, %5 : !arm64.v<2>
    %7 = arm64.sshl.4s %4, %6 : !arm64.v<2>
    %8 = arm64.umov.s %7, 0 : !arm64.x<2>
    %9 = arm64.umov.s %4, 0 : !arm64.x<3>
    %10 = arm64.sdiv.w %8, %9 : !arm64.x<2>
    %11 = arm64.cmp.w.imm %9, 0 : !arm64.flags<0>
    %12 = arm64.csinv.w %10, %10, %11, ne : !arm64.x<2>
    %13 = arm64.umov.s %7, 1 : !arm64.x<3>
    %14 = arm64.umov.s %4, 1 : !arm64.x<4>
    %15 = arm64.sdiv.w %13, %14 : !arm64.x<3>
    %16 = arm64.cmp.w.imm %14, 0 : !arm64.flags<0>
    %17 = arm64.csinv.w %15, %15, %16, ne : !arm64.x<3>
    %18 = arm64.umov.s %7, 2 : !arm64.x<4>
    %19 = arm64.umov.s %4, 2 : !arm64.x<5>
    %20 = arm64.sdiv.w %18, %19 : !arm64.x<4>
    %21 = arm64.cmp.w.imm %19, 0 : !arm64.flags<0>
    %22 = arm64.csinv.w %20, %20, %21, ne : !arm64.x<4>
    %23 = arm64.umov.s %7, 3 : !arm64.x<5>
    %24 = arm64.umov.s %4, 3 : !arm64.x<6>
    %25 = arm64.sdiv.w %23, %24 : !arm64.x<5>
    %26 = arm64.cmp.w.imm %24, 0 : !arm64.flags<0>
    %27 = arm64.csinv.w %25, %25, %26, ne : !arm64.x<5>
    %28 = arm64.dup.4s %12 : !arm64.v<0>
    %29 = arm64.ins.s %28, %17, 1 : !arm64.v<0>
    %30 = arm64.ins.s %29, %22, 2 : !arm64.v<0>
    %31 = arm64.ins.s %30, %27, 3 : !arm64.v<0>
    %32 = arm64.ldr.x %0, 8 : !arm64.x<0>
    arm64.str.q %31, %32, 0 in 1
    %33 = arm64.literal.q 4294967295, 0 : !arm64.v<0>
    %34 = arm64.uzp1.8h %33, %33 : !arm64.v<0>
    %35 = arm64.umov.d %34, 0 : !arm64.x<2>
    %36 = arm64.mvn.x %35 : !arm64.x<3>
    %37 = arm64.and.x.imm %36, 281479271743489 : !arm64.x<3>
    arm64.cbnz %37, x ^bb1, ^bb4
  ^bb1:
    %38 = arm64.and.x.imm %35, 281479271743489 : !arm64.x<4>
    arm64.cbnz %38, x ^bb3, ^bb2
  ^bb2:
    %39 = arm64.movi.2d.zero : !arm64.v<0>
    mach.jump ^bb5(%39)
  ^bb3:
    %40 = arm64.add.x.imm %3, 16 : !arm64.x<4>
    %41 = arm64.movi.2d.zero : !arm64.v<0>
    %42 = arm64.ld1.s.if %41, %40, %35, 0, 0 in 0 : !arm64.v<0>
    %43 = arm64.add.x.imm %3, 20 : !arm64.x<4>
    %44 = arm64.ld1.s.if %42, %43, %35, 1, 16 in 0 : !arm64.v<0>
    %45 = arm64.add.x.imm %3, 24 : !arm64.x<4>
    %46 = arm64.ld1.s.if %44, %45, %35, 2, 32 in 0 : !arm64.v<0>
    %47 = arm64.add.x.imm %3, 28 : !arm64.x<1>
    %48 = arm64.ld1.s.if %46, %47, %35, 3, 48 in 0 : !arm64.v<0>
    mach.jump ^bb5(%48)
  ^bb4:
    %49 = arm64.ldr.q %3, 16 in 0 : !arm64.v<0>
    mach.jump ^bb5(%49)
  ^bb5(%50: !arm64.v<0>):
    %51 = arm64.umin.4s %50, %5 : !arm64.v<1>
    %52 = arm64.sshl.4s %50, %51 : !arm64.v<1>
    %53 = arm64.umov.s %52, 0 : !arm64.x<1>
    %54 = arm64.umov.s %50, 0 : !arm64.x<4>
    %55 = arm64.sdiv.w %53, %54 : !arm64.x<1>
    %56 = arm64.cmp.w.imm %54, 0 : !arm64.flags<0>
    %57 = arm64.csinv.w %55, %55, %56, ne : !arm64.x<1>
    %58 = arm64.umov.s %52, 1 : !arm64.x<4>
    %59 = arm64.umov.s %50, 1 : !arm64.x<5>
    %60 = arm64.sdiv.w %58, %59 : !arm64.x<4>
    %61 = arm64.cmp.w.imm %59, 0 : !arm64.flags<0>
    %62 = arm64.csinv.w %60, %60, %61, ne : !arm64.x<4>
    %63 = arm64.umov.s %52, 2 : !arm64.x<5>
    %64 = arm64.umov.s %50, 2 : !arm64.x<6>
    %65 = arm64.sdiv.w %63, %64 : !arm64.x<5>
    %66 = arm64.cmp.w.imm %64, 0 : !arm64.flags<0>
    %67 = arm64.csinv.w %65, %65, %66, ne : !arm64.x<5>
    %68 = arm64.umov.s %52, 3 : !arm64.x<6>
    %69 = arm64.umov.s %50, 3 : !arm64.x<7>
    %70 = arm64.sdiv.w %68, %69 : !arm64.x<6>
    %71 = arm64.cmp.w.imm %69, 0 : !arm64.flags<0>
    %72 = arm64.csinv.w %70, %70, %71, ne : !arm64.x<6>
    %73 = arm64.dup.4s %57 : !arm64.v<0>
    %74 = arm64.ins.s %73, %62, 1 : !arm64.v<0>
    %75 = arm64.ins.s %74, %67, 2 : !arm64.v<0>
    %76 = arm64.ins.s %75, %72, 3 : !arm64.v<0>
    arm64.cbnz %37, x ^bb6, ^bb8
  ^bb6:
    %77 = arm64.and.x.imm %35, 281479271743489 : !arm64.x<1>
    arm64.cbnz %77, x ^bb7, ^bb9
  ^bb7:
    %78 = arm64.add.x.imm %32, 16 : !arm64.x<1>
    arm64.st1.s.if %76, %78, %35, 0, 0 in 1
    %79 = arm64.add.x.imm %32, 20 : !arm64.x<1>
    arm64.st1.s.if %76, %79, %35, 1, 16 in 1
    %80 = arm64.add.x.imm %32, 24 : !arm64.x<1>
    arm64.st1.s.if %76, %80, %35, 2, 32 in 1
    %81 = arm64.add.x.imm %32, 28 : !arm64.x<0>
    arm64.st1.s.if %76, %81, %35, 3, 48 in 1
    mach.jump ^bb9
  ^bb8:
    arm64.str.q %76, %32, 16 in 1
    mach.jump ^bb9
  ^bb9:
    arm64.ret
  }
  arm64.func @irkit_main(%0: !arm64.x<0>, %1: !arm64.x<1>) attributes {irkit.signature = (memref<2x5xf32>, memref<5xi32>) -> (memref<2xf32>, memref<5xi32>), irkit.arena = 0 : i64} {
    %2 = arm64.ldr.x %0, 0 : !arm64.x<2>
    %3 = arm64.ldr.x %0, 16 : !arm64.x<3>
    %4 = arm64.frame local, 0, 16 : !arm64.x<19>
    arm64.stp.x %2, %3, %4, 0
    %5 = mach.copy %0 : !arm64.x<20>
    %6 = arm64.address @kernel.sum : !arm64.x<0>
    %7 = mach.copy %1 : !arm64.x<21>
    %8 = arm64.frame local, 0, 16 : !arm64.x<1>
    %9 = arm64.movz.x 1, 0 : !arm64.x<2>
    %10 = mach.copy %7 : !arm64.x<3>
    %11 = arm64.movz.x 0, 0 : !arm64.x<4>
    %12 = arm64.movz.x 1, 0 : !arm64.x<5>
    arm64.call @irkit.launch(%6, %8, %9, %10, %11, %12)
    %13 = arm64.ldr.x %5, 8 : !arm64.x<0>
    %14 = arm64.ldr.x %5, 24 : !arm64.x<1>
    arm64.stp.x %13, %14, %4, 0
    %15 = arm64.address @kernel.div : !arm64.x<0>
    %16 = arm64.frame local, 0, 16 : !arm64.x<1>
    %17 = arm64.movz.x 1, 0 : !arm64.x<2>
    %18 = mach.copy %7 : !arm64.x<3>
    %19 = arm64.movz.x 0, 0 : !arm64.x<4>
    %20 = arm64.movz.x 1, 0 : !arm64.x<5>
    arm64.call @irkit.launch(%15, %16, %17, %18, %19, %20)
    arm64.ret
  }
}
