// RUN: irkit-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @under_select
// CHECK:         %[[OUTSIDE:.*]] = tn.constant 100 : tensor<i32>
// CHECK-NEXT:    %[[AT:.*]] = tn.select %c, %[[OUTSIDE]], %i
// CHECK-NEXT:    %[[NEW:.*]] = tn.scatter %x, %v, %[[AT]],
// CHECK-NEXT:    func.return %[[NEW]]
func.func @under_select(%x: tensor<100xf32>, %v: tensor<f32>, %i: tensor<i32>, %c: tensor<i1>) -> tensor<100xf32> {
  %0 = tn.scatter %x, %v, %i, axes = [0], along = [-1] : tensor<100xf32>
  %1 = tn.broadcast %c, axes = [] : tensor<100xi1>
  %2 = tn.select %1, %x, %0 : tensor<100xf32>
  func.return %2 : tensor<100xf32>
}

// CHECK-LABEL: @a_condition_for_each_row
// CHECK:         tn.lt %k, %{{.*}} : tensor<8xi1>
// CHECK:         %[[NEW:.*]] = tn.scatter %x, %v,
// CHECK-NEXT:    func.return %[[NEW]]
func.func @a_condition_for_each_row(%x: tensor<8x100xf32>, %v: tensor<8xf32>, %i: tensor<i32>, %k: tensor<8xi32>) -> tensor<8x100xf32> {
  %0 = tn.scatter %x, %v, %i, axes = [1], along = [0, -1] : tensor<8x100xf32>
  %1 = tn.broadcast %k, axes = [0] : tensor<8x100xi32>
  %one = tn.constant 1 : tensor<8x100xi32>
  %2 = tn.lt %1, %one : tensor<8x100xi1>
  %3 = tn.select %2, %0, %x : tensor<8x100xf32>
  func.return %3 : tensor<8x100xf32>
}

// A total that begins as zeros never holds -0.0.
// CHECK-LABEL: @accumulated
// CHECK:         do (%total: tensor<100xf32>)
// CHECK-NEXT:      tn.scatter %total, %v, %i,
// CHECK-NEXT:        tn.add
func.func @accumulated(%v: tensor<f32>, %i: tensor<i32>, %c: tensor<i1>) -> tensor<100xf32> {
  %zeros = tn.constant 0.0 : tensor<100xf32>
  %0 = tn.while (%t = %zeros) {
    tn.yield %c
  } do (%total: tensor<100xf32>) {
    %1 = tn.scatter %zeros, %v, %i, axes = [0], along = [-1] : tensor<100xf32>
    %2 = tn.add %total, %1 : tensor<100xf32>
    tn.yield %2
  }
  func.return %0 : tensor<100xf32>
}

// CHECK-LABEL: @might_hold_negative_zero
// CHECK:         tn.add %x, %{{.*}} : tensor<100xf32>
func.func @might_hold_negative_zero(%x: tensor<100xf32>, %v: tensor<f32>, %i: tensor<i32>) -> tensor<100xf32> {
  %zeros = tn.constant 0.0 : tensor<100xf32>
  %0 = tn.scatter %zeros, %v, %i, axes = [0], along = [-1] : tensor<100xf32>
  %1 = tn.add %x, %0 : tensor<100xf32>
  func.return %1 : tensor<100xf32>
}

// CHECK-LABEL: @descent
// CHECK:         %[[STEP:.*]] = tn.mul %v,
// CHECK-NEXT:    tn.scatter %x, %[[STEP]], %i,
// CHECK-NEXT:      tn.sub
func.func @descent(%x: tensor<100xf32>, %v: tensor<f32>, %i: tensor<i32>) -> tensor<100xf32> {
  %zeros = tn.constant 0.0 : tensor<100xf32>
  %rate = tn.constant 0.1 : tensor<100xf32>
  %0 = tn.scatter %zeros, %v, %i, axes = [0], along = [-1] : tensor<100xf32>
  %1 = tn.mul %rate, %0 : tensor<100xf32>
  %2 = tn.sub %x, %1 : tensor<100xf32>
  func.return %2 : tensor<100xf32>
}
