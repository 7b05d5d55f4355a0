// RUN: irkit-opt %s --split-input-file --fuse | FileCheck %s

// CHECK-NOT:   uop.exp
// CHECK-LABEL: func.func @empty_results
func.func @empty_results(%x: tensor<0xf32>) -> tensor<0xf32> {
  %0 = tn.exp %x : tensor<0xf32>
  func.return %0 : tensor<0xf32>
}

// -----

// CHECK-LABEL: func.func @empty_source
// CHECK-NEXT:    tn.constant 0.0 : tensor<f32>
func.func @empty_source(%x: tensor<0xf32>, %i: tensor<i32>) -> tensor<f32> {
  %0 = tn.gather %x, %i, axes = [0], along = [-1] : tensor<f32>
  func.return %0 : tensor<f32>
}

// -----

// CHECK-LABEL: func.func @empty_reduction
// CHECK-NEXT:    tn.constant 1.0 : tensor<f32>
func.func @empty_reduction(%x: tensor<0xf32>) -> tensor<f32> {
  %0 = tn.reduce mul %x, axes = [0] : tensor<f32>
  func.return %0 : tensor<f32>
}

// -----

// CHECK:       uop.cast %{{.*}} : f32
// CHECK-LABEL: func.func @accumulate_in_f32
func.func @accumulate_in_f32(%x: tensor<8xf16>) -> tensor<f16> {
  %0 = tn.reduce add %x, axes = [0] : tensor<f16>
  func.return %0 : tensor<f16>
}

// -----

// CHECK:       uop.mul %{{.*}} : i32
// CHECK-LABEL: func.func @accumulator
func.func @accumulator(%x: tensor<8xi8>, %y: tensor<8xui8>) -> tensor<i32> {
  %0 = tn.dot %x, %y, lhs_contract = [0], rhs_contract = [0], accumulator = i32 : tensor<i32>
  func.return %0 : tensor<i32>
}

// -----

// CHECK-LABEL:   func.func @concatenate_in_place
// CHECK-COUNT-5:   tn.scatter
func.func @concatenate_in_place(%x: tensor<8xf32>) -> tensor<40xf32> {
  %0 = tn.concat %x, %x, %x, %x, %x, axis = 0 : tensor<40xf32>
  func.return %0 : tensor<40xf32>
}

// -----

// A transposed product is the product of its factors the other way round.
// CHECK-LABEL: kern.kernel @dot
// CHECK: kern.stage dot(i: 48, j: 32)
func.func @exchange_factors(%0: tensor<32x16xf32>, %1: tensor<16x48xf32>) -> tensor<48x32xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<32x48xf32>
  %3 = tn.permute %2, order = [1, 0] : tensor<48x32xf32>
  func.return %3 : tensor<48x32xf32>
}
