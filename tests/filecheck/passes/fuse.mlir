// RUN: irkit-opt %s --fuse --split-input-file | FileCheck %s

// Movement becomes indices.
// CHECK-LABEL: kern.kernel @exp
// CHECK:         kern.read %in[j, i]
// CHECK-NEXT:    uop.exp
func.func @main(%x: tensor<64x32xf32>) -> tensor<32x64xf32> {
  %0 = tn.permute %x, order = [1, 0] : tensor<32x64xf32>
  %1 = tn.exp %0 : tensor<32x64xf32>
  func.return %1 : tensor<32x64xf32>
}

// -----

// A product, its bias and its activation are one kernel.
// CHECK-LABEL: kern.kernel @dot
// CHECK:         kern.stage dot(i: 256, j: 256) reduce add(k: 256)
// CHECK:         uop.tanh
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    kern.call @dot
// CHECK-NEXT:    func.return
func.func @main(%x: tensor<256x256xf32>, %w: tensor<256x256xf32>, %b: tensor<256xf32>) -> tensor<256x256xf32> {
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<256x256xf32>
  %1 = tn.broadcast %b, axes = [1] : tensor<256x256xf32>
  %2 = tn.add %0, %1 : tensor<256x256xf32>
  %3 = tn.tanh %2 : tensor<256x256xf32>
  func.return %3 : tensor<256x256xf32>
}

// -----

// Every element needs the whole sum, so there are two kernels.
// CHECK-LABEL: func.func @normalize
// CHECK-NEXT:    %[[SUM:.*]] = kern.call @sum(%x)
// CHECK-NEXT:    kern.call @div(%x, %[[SUM]])
func.func @normalize(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %0 = tn.reduce add %x, axes = [0] : tensor<f32>
  %1 = tn.broadcast %0, axes = [] : tensor<1048576xf32>
  %2 = tn.div %x, %1 : tensor<1048576xf32>
  func.return %2 : tensor<1048576xf32>
}

// -----

// Equal kernels are made once.
// CHECK-LABEL: func.func @twice
// CHECK-NEXT:    kern.call @neg(%x)
// CHECK-NEXT:    tn.scan
// CHECK-NEXT:    kern.call @neg(
func.func @twice(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = tn.neg %x : tensor<8xf32>
  %1 = tn.scan add %0, axis = 0 : tensor<8xf32>
  %2 = tn.neg %1 : tensor<8xf32>
  func.return %2 : tensor<8xf32>
}
