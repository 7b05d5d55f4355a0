// RUN: irkit-opt %s -p 'set-target{cpu=avx512},fuse,schedule' --split-input-file | FileCheck %s

// A product keeps a block in registers, and packs a panel of the weights for it.
// CHECK-LABEL: kern.kernel @dot
// CHECK:       } schedule {
// CHECK-NEXT:    out: loops [{{.*}} thread, {{.*}}i by 6, {{.*}}i unroll, j vector]
// CHECK-NEXT:    dot: in registers, loops [k]
// CHECK:         : at out.j by
func.func @main(%x: tensor<512x512xf32>, %w: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<512x512xf32>
  func.return %0 : tensor<512x512xf32>
}

// -----

// Small work wakes no threads.
// CHECK-LABEL: kern.kernel @neg
// CHECK:       } schedule {
// CHECK-NOT:     thread
// CHECK:         i vector]
func.func @main(%x: tensor<256xf32>) -> tensor<256xf32> {
  %0 = tn.neg %x : tensor<256xf32>
  func.return %0 : tensor<256xf32>
}

// -----

// A schedule that is there already stays.
// CHECK-LABEL: kern.kernel @mine
// CHECK:         out: loops [i by 3, i]
kern.kernel @mine(%x: tensor<256xf32>) {
  %out = kern.stage out(i: 256) {
    %0 = kern.read %x[i]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [i by 3, i]
}
