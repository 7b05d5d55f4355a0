builtin.module attributes {irkit.target = #irkit.target<triple = "spir64-unknown-unknown", features = "fp64 exact-division images", vector_bits = 128, registers = 128, l1 = 32768, l2 = 65536, threads = 32, group_size = 256, local_bytes = 32768, argument_bytes = 1024>} {
  opencl.kernel @sum(%in: memref<2x5xf32>, %out: memref<2xf32>) local [2] attributes {flops = 12 : i64, bytes = 48 : i64} {
    %0 = opencl.constant 0.0 : f32
    %1 = opencl.constant 5 : i32
    %2 = opencl.constant 1 : i32
    %3 = opencl.constant 2 : i32
    %4 = opencl.constant 3 : i32
    %5 = opencl.constant 4 : i32
    %6 = opencl.constant 0 : i32
    %7 = opencl.call get_local_id %6 : i32
    %8 = opencl.operator mul %7, %1 : i32
    %9 = opencl.load %in, %8 : f32
    %10 = opencl.operator add %9, %0 : f32
    %11 = opencl.operator add %8, %2 : i32
    %12 = opencl.load %in, %11 : f32
    %13 = opencl.operator add %12, %10 : f32
    %14 = opencl.operator add %8, %3 : i32
    %15 = opencl.load %in, %14 : f32
    %16 = opencl.operator add %15, %13 : f32
    %17 = opencl.operator add %8, %4 : i32
    %18 = opencl.load %in, %17 : f32
    %19 = opencl.operator add %18, %16 : f32
    %20 = opencl.operator add %8, %5 : i32
    %21 = opencl.load %in, %20 : f32
    %22 = opencl.operator add %21, %19 : f32
    %23 = opencl.call sqrt %22 : f32
    opencl.store %out, %7, %23
  }
  opencl.kernel @div(%in: memref<5xi32>, %out: memref<5xi32>) local [5] attributes {flops = 0 : i64, bytes = 40 : i64} {
    %0 = opencl.constant 0 : i32
    %1 = opencl.call get_local_id %0 : i32
    %2 = opencl.load %in, %1 : i32
    %3 = opencl.as %2 : ui32
    %4 = opencl.as %2 : ui32
    %5 = opencl.as %2 : ui32
    %6 = opencl.operator shl %4, %5 : ui32
    %7 = opencl.as %6 : i32
    %8 = opencl.constant 32 : ui32
    %9 = opencl.operator lt %3, %8 : i32
    %10 = opencl.constant 0 : i32
    %11 = opencl.choose %9, %7, %10 : i32
    %12 = opencl.constant 0 : i32
    %13 = opencl.operator eq %2, %12 : i32
    %14 = opencl.constant -2147483648 : i32
    %15 = opencl.operator eq %11, %14 : i32
    %16 = opencl.constant -1 : i32
    %17 = opencl.operator eq %2, %16 : i32
    %18 = opencl.operator and %15, %17 : i32
    %19 = opencl.operator or %13, %18 : i32
    %20 = opencl.constant 1 : i32
    %21 = opencl.choose %19, %20, %2 : i32
    %22 = opencl.operator div %11, %21 : i32
    %23 = opencl.constant 0 : i32
    %24 = opencl.operator not %23 : i32
    %25 = opencl.choose %13, %24, %22 : i32
    opencl.store %out, %1, %25
  }
  uop.program @main(%x: memref<2x5xf32>, %n: memref<5xi32>) -> (%result: memref<2xf32>, %result_1: memref<5xi32>) {
    uop.launch @sum(%x, %result)
    uop.launch @div(%n, %result_1)
  }
}
