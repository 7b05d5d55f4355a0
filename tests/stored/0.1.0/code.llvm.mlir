builtin.module attributes {irkit.target = #irkit.target<triple = "x86_64-unknown-linux-gnu", features = "", vector_bits = 128, registers = 16, l1 = 32768, l2 = 262144, threads = 2>} {
  llvm.func @irkit.launch(!llvm.ptr, !llvm.ptr, i64, !llvm.ptr, i64, i64)
  llvm.func @kernel.sum(%0: !llvm.ptr, %1: !llvm.ptr, %2: i64) attributes {flops = 12 : i64, bytes = 48 : i64} {
    %3 = llvm.mlir.constant(5) : i64
    %4 = llvm.mlir.constant(0.000000e+00 : f32) : f32
    %5 = llvm.mlir.constant(1) : i64
    %6 = llvm.mlir.constant(0) : i64
    %7 = llvm.getelementptr %0[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %8 = llvm.load %7 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %9 = llvm.getelementptr %0[%5] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %10 = llvm.load %9 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    llvm.br ^bb1(%6, %4, %4 : i64, f32, f32)
  ^bb1(%11: i64, %12: f32, %13: f32):
    %14 = llvm.getelementptr %8[%11] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %15 = llvm.load %14 {alignment = 4 : i64} : !llvm.ptr -> f32
    %16 = llvm.fadd %15, %12 : f32
    %17 = llvm.getelementptr %14[%3] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %18 = llvm.load %17 {alignment = 4 : i64} : !llvm.ptr -> f32
    %19 = llvm.fadd %18, %13 : f32
    %20 = llvm.add %11, %5 : i64
    %21 = llvm.icmp "ne" %20, %3 : i64
    llvm.cond_br %21, ^bb1(%20, %16, %19 : i64, f32, f32), ^bb2(%16, %19 : f32, f32)
  ^bb2(%22: f32, %23: f32):
    %24 = llvm.call_intrinsic "llvm.sqrt"(%22) : (f32) -> f32
    %25 = llvm.getelementptr %10[%6] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    llvm.store %24, %25 {alignment = 4 : i64} : f32, !llvm.ptr
    %26 = llvm.call_intrinsic "llvm.sqrt"(%23) : (f32) -> f32
    %27 = llvm.getelementptr %10[%5] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    llvm.store %26, %27 {alignment = 4 : i64} : f32, !llvm.ptr
    llvm.return
  }
  llvm.func @kernel.div(%28: !llvm.ptr, %29: !llvm.ptr, %30: i64) attributes {flops = 0 : i64, bytes = 40 : i64} {
    %31 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
    %32 = llvm.mlir.constant(dense<-1> : vector<8xi32>) : vector<8xi32>
    %33 = llvm.mlir.constant(dense<-2147483648> : vector<8xi32>) : vector<8xi32>
    %34 = llvm.mlir.constant(dense<32> : vector<8xi32>) : vector<8xi32>
    %35 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
    %36 = llvm.mlir.constant(dense<[true, true, true, true, true, false, false, false]> : vector<8xi1>) : vector<8xi1>
    %37 = llvm.mlir.constant(1) : i64
    %38 = llvm.mlir.constant(0) : i64
    %39 = llvm.getelementptr %28[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %40 = llvm.load %39 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %41 = llvm.getelementptr %28[%37] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %42 = llvm.load %41 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %43 = llvm.getelementptr %40[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %44 = llvm.call_intrinsic "llvm.masked.load"(%43, %36, %35) : (!llvm.ptr, vector<8xi1>, vector<8xi32>) -> vector<8xi32>
    %45 = llvm.icmp "ult" %44, %34 : vector<8xi32>
    %46 = llvm.shl %44, %44 : vector<8xi32>
    %47 = llvm.select %45, %46, %35 : vector<8xi1>, vector<8xi32>
    %48 = llvm.icmp "eq" %44, %35 : vector<8xi32>
    %49 = llvm.icmp "eq" %47, %33 : vector<8xi32>
    %50 = llvm.icmp "eq" %44, %32 : vector<8xi32>
    %51 = llvm.and %49, %50 : vector<8xi1>
    %52 = llvm.or %48, %51 : vector<8xi1>
    %53 = llvm.select %52, %31, %44 : vector<8xi1>, vector<8xi32>
    %54 = llvm.sdiv %47, %53 : vector<8xi32>
    %55 = llvm.select %48, %32, %54 : vector<8xi1>, vector<8xi32>
    %56 = llvm.getelementptr %42[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    llvm.call_intrinsic "llvm.masked.store"(%55, %56, %36) : (vector<8xi32>, !llvm.ptr, vector<8xi1>) -> ()
    llvm.return
  }
  llvm.func @irkit_main(%57: !llvm.ptr, %58: !llvm.ptr) attributes {irkit.signature = (memref<2x5xf32>, memref<5xi32>) -> (memref<2xf32>, memref<5xi32>), irkit.arena = 0 : i64} {
    %59 = llvm.mlir.addressof @kernel.div : !llvm.ptr
    %60 = llvm.mlir.addressof @kernel.sum : !llvm.ptr
    %61 = llvm.mlir.constant(3) : i64
    %62 = llvm.mlir.constant(2) : i64
    %63 = llvm.alloca %62 x i64 : (i64) -> !llvm.ptr
    %64 = llvm.mlir.constant(1) : i64
    %65 = llvm.mlir.constant(0) : i64
    %66 = llvm.getelementptr %57[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %67 = llvm.load %66 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %68 = llvm.getelementptr %57[%64] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %69 = llvm.load %68 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %70 = llvm.getelementptr %57[%62] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %71 = llvm.load %70 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %72 = llvm.getelementptr %57[%61] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    %73 = llvm.load %72 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
    %74 = llvm.getelementptr %63[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    llvm.store %67, %74 {alignment = 8 : i64} : !llvm.ptr, !llvm.ptr
    %75 = llvm.getelementptr %63[%64] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    llvm.store %71, %75 {alignment = 8 : i64} : !llvm.ptr, !llvm.ptr
    %76 = llvm.getelementptr %58[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    llvm.call @irkit.launch(%60, %63, %64, %76, %65, %64) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr, i64, i64) -> ()
    %77 = llvm.getelementptr %63[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    llvm.store %69, %77 {alignment = 8 : i64} : !llvm.ptr, !llvm.ptr
    %78 = llvm.getelementptr %63[%64] : (!llvm.ptr, i64) -> !llvm.ptr, i64
    llvm.store %73, %78 {alignment = 8 : i64} : !llvm.ptr, !llvm.ptr
    %79 = llvm.getelementptr %58[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    llvm.call @irkit.launch(%59, %63, %64, %79, %65, %64) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr, i64, i64) -> ()
    llvm.return
  }
}
