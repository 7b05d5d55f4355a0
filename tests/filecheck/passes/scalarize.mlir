// RUN: irkit-opt %s --scalarize --dce | FileCheck %s

// CHECK: %[[SUMS:.*]], %[[MORE:.*]] = uop.for
// CHECK-COUNT-2: uop.load
// CHECK-COUNT-2: uop.add {{.*}} : f32
// CHECK: uop.add %[[SUMS]], %[[MORE]] : f32
builtin.module attributes {irkit.target = #irkit.target<triple = "bead", features = "", vector_bits = 0,
    registers = 16, l1 = 1024, l2 = 1024, threads = 1>} {
  uop.kernel @k(%x: memref<64xf32>, %y: memref<1xf32>) {
    %lo = uop.constant 0 : index
    %hi = uop.constant 64 : index
    %zeros = uop.constant 0.0 : vector<2xf32>
    %sums = uop.for %i = %lo to %hi step 2 carry(%total = %zeros) {
      %0 = uop.load %x[%i] : vector<2xf32>
      %1 = uop.add %total, %0 : vector<2xf32>
      uop.yield %1
    }
    %2 = uop.reduce add %sums : f32
    uop.store %2, %y[%lo]
  }
}
