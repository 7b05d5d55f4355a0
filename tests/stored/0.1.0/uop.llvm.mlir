builtin.module attributes {irkit.target = #irkit.target<triple = "x86_64-unknown-linux-gnu", features = "", vector_bits = 128, registers = 16, l1 = 32768, l2 = 262144, threads = 2>} {
  uop.kernel @sum(%in: memref<2x5xf32>, %out: memref<2xf32>) attributes {flops = 12 : i64, bytes = 48 : i64} {
    %0 = uop.constant 0.0 : f32
    %1 = uop.constant 5 : index
    %2 = uop.constant 0 : index
    %3 = uop.constant 1 : index
    %4, %5 = uop.for %k = %2 to %1 carry(%6 = %0, %7 = %0) {
      %8 = uop.load %in[%k] : f32
      %9 = uop.add %8, %6 : f32
      %10 = uop.add %k, %1 : index
      %11 = uop.load %in[%10] : f32
      %12 = uop.add %11, %7 : f32
      uop.yield %9, %12
    }
    %13 = uop.sqrt %4 : f32
    uop.store %13, %out[%2]
    %14 = uop.sqrt %5 : f32
    uop.store %14, %out[%3]
  }
  uop.kernel @div(%in: memref<5xi32>, %out: memref<5xi32>) attributes {flops = 0 : i64, bytes = 40 : i64} {
    %0 = uop.constant 0 : index
    %1 = uop.constant [true, true, true, true, true, false, false, false] : vector<8xi1>
    %2 = uop.constant 0 : vector<8xi32>
    %3 = uop.load %in[%0] if %1 else %2 : vector<8xi32>
    %4 = uop.shl %3, %3 : vector<8xi32>
    %5 = uop.div %4, %3 : vector<8xi32>
    uop.store %5, %out[%0] if %1
  }
  uop.program @main(%x: memref<2x5xf32>, %n: memref<5xi32>) -> (%result: memref<2xf32>, %result_1: memref<5xi32>) {
    uop.launch @sum(%x, %result)
    uop.launch @div(%n, %result_1)
  }
}
