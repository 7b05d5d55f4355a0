// RUN: irkit-opt %s --update-in-place | FileCheck %s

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

// The first loop is the one written, and runs only while the total holds a -0.0.
// CHECK-LABEL: @accumulated_onto_anything
// CHECK:         tn.while
// CHECK:           tn.add %{{.*}} : tensor<9000xf32>
// CHECK:         tn.while
// CHECK:         do (%[[TOTAL:.*]]: tensor<9000xf32>)
// CHECK-NEXT:      tn.scatter %[[TOTAL]], %v, %i,
func.func @accumulated_onto_anything(%x: tensor<9000xf32>, %v: tensor<f32>, %i: tensor<i32>, %c: tensor<i1>) -> tensor<9000xf32> {
  %zeros = tn.constant 0.0 : tensor<9000xf32>
  %0 = tn.while (%t = %x) {
    tn.yield %c
  } do (%total: tensor<9000xf32>) {
    %1 = tn.scatter %zeros, %v, %i, axes = [0], along = [-1] : tensor<9000xf32>
    %2 = tn.add %total, %1 : tensor<9000xf32>
    tn.yield %2
  }
  func.return %0 : tensor<9000xf32>
}

// CHECK-LABEL: @overwritten_whole
// CHECK-NEXT:    func.return %y
func.func @overwritten_whole(%x: tensor<4x5xf32>, %y: tensor<4x5xf32>) -> tensor<4x5xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %0 = tn.scatter %x, %y, %zero, axes = [0], along = [0, 1] : tensor<4x5xf32>
  func.return %0 : tensor<4x5xf32>
}

// CHECK-LABEL: @accumulated_in_one_arm
// CHECK:         tn.case
// CHECK-NEXT:      tn.yield %x
// CHECK:           tn.scatter %x, %v, %i,
func.func @accumulated_in_one_arm(%x: tensor<100xi32>, %v: tensor<i32>, %i: tensor<i32>) -> tensor<100xi32> {
  %zeros = tn.constant 0 : tensor<100xi32>
  %0 = tn.case %i : tensor<100xi32> () {
    tn.yield %zeros
  } () {
    %1 = tn.scatter %zeros, %v, %i, axes = [0], along = [-1] : tensor<100xi32>
    tn.yield %1
  }
  %1 = tn.add %x, %0 : tensor<100xi32>
  func.return %1 : tensor<100xi32>
}

// CHECK-LABEL: @padded
// CHECK-NOT:     tn.pad
// CHECK:         tn.scatter %total, %v,
func.func @padded(%x: tensor<9000xi32>, %v: tensor<10xi32>, %c: tensor<i1>) -> tensor<9000xi32> {
  %zero = tn.constant 0 : tensor<i32>
  %0 = tn.while (%t = %x) {
    tn.yield %c
  } do (%total: tensor<9000xi32>) {
    %1 = tn.pad %v, %zero, low = [90], high = [8900], interior = [0] : tensor<9000xi32>
    %2 = tn.add %total, %1 : tensor<9000xi32>
    tn.yield %2
  }
  func.return %0 : tensor<9000xi32>
}
