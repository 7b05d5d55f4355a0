// RUN: irkit-opt %s -p 'set-target{device=sm_90},linearize' | FileCheck %s

// Each of two waves sums by swaps, and the two totals meet in local memory.
// CHECK-COUNT-5: uop.wave_swap
// CHECK-NOT: uop.wave_swap
// CHECK: uop.alloc local : memref<2xf32>
// CHECK-NOT: uop.alloc
kern.kernel @sum(%x: tensor<256xf32>) {
  %out = kern.stage out() reduce add(k: 256) {
    %0 = kern.read %x[k]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [k by 64, k item]
}
