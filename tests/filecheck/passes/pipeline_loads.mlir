// RUN: irkit-opt %s --split-input-file -p 'set-target{device=gpu},pipeline-loads' | FileCheck %s

// The next turn's load follows the last barrier. One in a branch gets the condition as its mask.
// CHECK-LABEL: @ahead
// CHECK: %[[FIRST:.*]] = uop.load %x[{{.*}}] if %low else
// CHECK-NEXT: uop.for {{.*}}(%[[NOW:.*]] = %[[FIRST]])
// CHECK-NOT: uop.load
// CHECK: uop.store %[[NOW]], %tile
// CHECK: uop.barrier
// CHECK: uop.min
// CHECK: %[[NEXT:.*]] = uop.load %x[{{.*}}] if %low else
// CHECK: uop.load %tile
// CHECK: uop.yield %[[NEXT]]
uop.kernel @ahead(%x: memref<16xf32>, %out: memref<32xf32>) local [32] {
  %c0 = uop.constant 0 : index
  %c8 = uop.constant 8 : index
  %item = uop.local_id axis = 0 : index
  %low = uop.lt %item, %c8 : i1
  %tile = uop.alloc local : memref<8xf32>
  uop.for %k = %c0 to %c8 {
    uop.barrier
    uop.if %low {
      %at = uop.add %k, %item : index
      %0 = uop.load %x[%at] : f32
      uop.store %0, %tile[%item]
      uop.yield
    } else {
      uop.yield
    }
    uop.barrier
    %1 = uop.load %tile[%k] : f32
    uop.store %1, %out[%item]
    uop.yield
  }
}

// -----

// A buffer that the kernel writes may change from one turn to the next.
// CHECK-LABEL: @written
// CHECK-NOT: uop.load
// CHECK: uop.for
// CHECK-NEXT: uop.load %x
uop.kernel @written(%x: memref<8xf32>) local [32] {
  %c0 = uop.constant 0 : index
  %c8 = uop.constant 8 : index
  uop.for %k = %c0 to %c8 {
    %0 = uop.load %x[%k] : f32
    uop.barrier
    uop.store %0, %x[%c0]
    uop.yield
  }
}
