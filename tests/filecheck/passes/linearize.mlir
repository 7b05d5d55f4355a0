// RUN: irkit-opt %s --fuse-products --skip-masked --linearize --split-input-file --verify-diagnostics | FileCheck %s

// Four tasks, each with two accumulators. The last vector of a row is masked.
// CHECK-LABEL: uop.kernel @row_sums(%x: memref<4x20xf32>, %out: memref<4xf32>) groups [4]
// CHECK:         uop.group_id
// CHECK:         uop.for %k = {{.*}} carry(%{{.*}} = %{{.*}}, %{{.*}} = %{{.*}})
// CHECK:           uop.load %x[%{{.*}}] if %{{.*}} : vector<8xf32>
// CHECK:         uop.reduce add
// CHECK:         uop.store
kern.kernel @row_sums(%x: tensor<4x20xf32>) {
  %out = kern.stage out(i: 4) reduce add(k: 20) {
    %0 = kern.read %x[i, k]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [i thread, k by 16, k by 8 unroll, k vector]
}

// -----

kern.kernel @too_much(%x: tensor<5000xf32>) {
  // expected-error @below {{the schedule unrolls 'out' more than 4096 times}}
  %out = kern.stage out(i: 5000) {
    %0 = kern.read %x[i]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [i unroll]
}

// -----

kern.kernel @halves_in_memory(%x: tensor<4x20xf16>) {
  // expected-error @below {{16-bit floats are summed in f32}}
  %out = kern.stage out(i: 4) reduce add(k: 20) {
    %0 = kern.read %x[i, k]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [k, i]
}

// -----

// A block of scores that the mask hides whole is not computed.
// CHECK-LABEL: uop.kernel @causal
// CHECK:         %[[ANY:.*]] = uop.reduce or
// CHECK-NEXT:    uop.if %[[ANY]] {
// CHECK:           uop.for %k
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
  dot: in registers, loops [k]
}
