// RUN: irkit-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @move_splat
// CHECK-NEXT:    tn.constant 2.0 : tensor<3x4xf32>
// CHECK-NEXT:    func.return
func.func @move_splat() -> tensor<3x4xf32> {
  %0 = tn.constant 2.0 : tensor<4xf32>
  %1 = tn.broadcast %0, axes = [1] : tensor<3x4xf32>
  func.return %1 : tensor<3x4xf32>
}

// CHECK-LABEL: @broadcast_once
// CHECK-NEXT:    tn.broadcast %x, axes = [2] : tensor<2x3x4xf32>
func.func @broadcast_once(%x: tensor<4xf32>) -> tensor<2x3x4xf32> {
  %0 = tn.broadcast %x, axes = [1] : tensor<3x4xf32>
  %1 = tn.broadcast %0, axes = [1, 2] : tensor<2x3x4xf32>
  func.return %1 : tensor<2x3x4xf32>
}

// CHECK-LABEL: @only_unit_axes_move
// CHECK-NEXT:    tn.reshape %x : tensor<4x1xf32>
func.func @only_unit_axes_move(%x: tensor<1x4xf32>) -> tensor<4x1xf32> {
  %0 = tn.permute %x, order = [1, 0] : tensor<4x1xf32>
  func.return %0 : tensor<4x1xf32>
}

// CHECK-LABEL: @same_shape
// CHECK-NEXT:    func.return %x
func.func @same_shape(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.slice %x, start = [0], stop = [4], step = [1] : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// CHECK-LABEL: @slice_of_one_part
// CHECK-NEXT:    tn.slice %y, start = [1], stop = [3]
func.func @slice_of_one_part(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<2xf32> {
  %0 = tn.concat %x, %y, axis = 0 : tensor<8xf32>
  %1 = tn.slice %0, start = [5], stop = [7], step = [1] : tensor<2xf32>
  func.return %1 : tensor<2xf32>
}

// CHECK-LABEL: @concat_of_nothing
// CHECK-NEXT:    func.return %y
func.func @concat_of_nothing(%x: tensor<0xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.concat %x, %y, axis = 0 : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// The window takes all of the second axis, so its start can only be zero.
// CHECK-LABEL: @constant_starts
// CHECK-NEXT:    tn.gather %x, %i, axes = [0],
func.func @constant_starts(%x: tensor<9x4xf32>, %i: tensor<i32>) -> tensor<2x4xf32> {
  %0 = tn.gather %x, %i, %i, axes = [0, 1], along = [0, 1] : tensor<2x4xf32>
  func.return %0 : tensor<2x4xf32>
}
