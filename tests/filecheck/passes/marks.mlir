// RUN: irkit-opt %s --fuse-products --skip-masked --unroll-matrices | FileCheck %s

// CHECK:      reduce add(k: 64) attributes {fma}
// CHECK:      kern.read %dot[i, j] {skippable}
// CHECK:      dot: in registers, loops [k by 16, k unroll]
kern.kernel @causal(%x: tensor<64x64xf32>) {
  %dot = kern.stage dot(i: 64, j: 64) reduce add(k: 64) {
    %0 = kern.read %x[i, k]
    %1 = kern.read %x[k, j]
    %2 = uop.mul %0, %1 : f32
    kern.yield %2
  }
  %out = kern.stage out(i: 64, j: 64) {
    %0 = kern.read %dot[i, j]
    %1 = kern.inside [i - j] of [64]
    %2 = uop.constant -inf : f32
    %3 = uop.select %1, %0, %2 : f32
    kern.yield %3
  }
  kern.yield %out
} schedule {
  out: loops [i by 2, j by 8, i unroll, j vector]
  dot: in registers, loops [k by 16, k matrix]
}
