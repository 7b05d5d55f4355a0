// RUN: irkit-opt %s --split-input-file -p 'set-target{device=gpu},lower-to-kern,schedule' | FileCheck %s

// A map: neighbouring work-items take neighbouring vectors.
// CHECK: out: loops [i by 1024 thread, i by 4 item, i vector]
func.func @main(%x: tensor<65536xf32>) -> tensor<65536xf32> {
  %0 = tn.exp %x : tensor<65536xf32>
  func.return %0 : tensor<65536xf32>
}

// -----

// A row is shared by work-items.
// CHECK: sum: at out, loops [i by 4, k by 256, i item, k by 4 item, k vector]
func.func @main(%x: tensor<1024x1024xf32>) -> tensor<1024xf32> {
  %0 = tn.reduce add %x, axes = [1] : tensor<1024xf32>
  func.return %0 : tensor<1024xf32>
}

// -----

// A long axis takes two stages, the first with a group for each part.
// CHECK: reduce add(k: 16384)
// CHECK: out: loops [i thread]
// CHECK: reduce add(k: 256)
// CHECK: out: loops []
func.func @main(%x: tensor<4194304xf32>) -> tensor<f32> {
  %0 = tn.reduce add %x, axes = [0] : tensor<f32>
  func.return %0 : tensor<f32>
}

// -----

// A product keeps 4 x 4 results in each work-item, and passes its operands through local memory.
// CHECK: out: loops [i by 64 thread, j by 64 thread, i by 4 item, i unroll, j by 4 item, j vector]
// CHECK-NEXT: dot: in registers, loops [k by 16, k unroll]
// CHECK-NEXT: at dot.k by 16
// CHECK-NEXT: at dot.k by 16
func.func @main(%x: tensor<512x256xf32>, %w: tensor<256x512xf32>) -> tensor<512x512xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<512x256xf32>, tensor<256x512xf32>) -> tensor<512x512xf32>
  func.return %0 : tensor<512x512xf32>
}

// -----

// A product with few results shares its sums, and each work-item still keeps a block.
// CHECK: dot: at out, loops [{{.*}}, k by 16 item, k unroll, i by 4 item, i unroll, j by 4 item, j vector]
func.func @main(%x: tensor<32x4096xf32>, %w: tensor<4096x512xf32>) -> tensor<32x512xf32> {
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<32x512xf32>
  func.return %0 : tensor<32x512xf32>
}
