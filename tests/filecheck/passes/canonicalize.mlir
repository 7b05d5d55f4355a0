// RUN: irkit-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @constants_fold
// CHECK-NEXT:    %[[C:.*]] = tn.constant [-1, 3] : tensor<2xi32>
// CHECK-NEXT:    func.return %[[C]]
func.func @constants_fold() -> tensor<2xi32> {
  %0 = tn.constant 7 : tensor<2xi32>
  %1 = tn.constant [0, 2] : tensor<2xi32>
  %2 = tn.div %0, %1 : tensor<2xi32>
  func.return %2 : tensor<2xi32>
}

// Adding zero turns -0 into +0, so it stays. Multiplying by one goes.
// CHECK-LABEL: @identities
// CHECK-NOT:     tn.mul
// CHECK:         tn.add %x,
func.func @identities(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = tn.constant 1.0 : tensor<4xf32>
  %zero = tn.constant 0.0 : tensor<4xf32>
  %0 = tn.mul %x, %one : tensor<4xf32>
  %1 = tn.add %0, %zero : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}

// CHECK-LABEL: @only_exact_reciprocals
// CHECK-DAG:     %[[QUARTER:.*]] = tn.constant 0.25
// CHECK-DAG:     %[[THREE:.*]] = tn.constant 3.0
// CHECK:         %[[SCALED:.*]] = tn.mul %x, %[[QUARTER]]
// CHECK-NEXT:    tn.div %[[SCALED]], %[[THREE]]
func.func @only_exact_reciprocals(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = tn.constant 3.0 : tensor<4xf32>
  %four = tn.constant 4.0 : tensor<4xf32>
  %0 = tn.div %x, %four : tensor<4xf32>
  %1 = tn.div %0, %three : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}

// CHECK-LABEL: @square
// CHECK-NEXT:    tn.mul %x, %x
func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = tn.constant 2.0 : tensor<4xf32>
  %0 = tn.pow %x, %two : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// CHECK-LABEL: @movement_cancels
// CHECK-NEXT:    func.return %x
func.func @movement_cancels(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = tn.permute %x, order = [1, 0] : tensor<6x4xf32>
  %1 = tn.permute %0, order = [1, 0] : tensor<4x6xf32>
  %2 = tn.flip %1, axes = [0] : tensor<4x6xf32>
  %3 = tn.flip %2, axes = [0] : tensor<4x6xf32>
  %4 = tn.reshape %3 : tensor<24xf32>
  %5 = tn.reshape %4 : tensor<4x6xf32>
  func.return %5 : tensor<4x6xf32>
}

// CHECK-LABEL: @known_branch
// CHECK-NEXT:    func.return %y
func.func @known_branch(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %beyond = tn.constant 9 : tensor<i32>
  %0 = tn.case %beyond : tensor<f32> () {
    tn.yield %x
  } () {
    tn.yield %y
  }
  func.return %0 : tensor<f32>
}

// CHECK-LABEL: @xdsl_dialects_too
// CHECK-NEXT:    func.return %x
func.func @xdsl_dialects_too(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %0 = arith.addi %x, %zero : i32
  func.return %0 : i32
}

// CHECK-LABEL: @cancel_involution
// CHECK-NEXT:    func.return %x
func.func @cancel_involution(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.neg %x : tensor<4xf32>
  %1 = tn.neg %0 : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}

// CHECK-LABEL: @select_between_booleans
// CHECK-NEXT:    tn.and %p, %q
func.func @select_between_booleans(%p: tensor<4xi1>, %q: tensor<4xi1>) -> tensor<4xi1> {
  %no = tn.constant false : tensor<4xi1>
  %0 = tn.select %p, %q, %no : tensor<4xi1>
  func.return %0 : tensor<4xi1>
}

// CHECK-LABEL: @reduce_of_nothing
// CHECK-NEXT:    tn.constant 1 : tensor<4xi32>
// CHECK-NEXT:    func.return
func.func @reduce_of_nothing(%x: tensor<4x0xi32>) -> tensor<4xi32> {
  %0 = tn.reduce mul %x, axes = [1] : tensor<4xi32>
  func.return %0 : tensor<4xi32>
}

// CHECK-LABEL: @uncarry_invariants
// CHECK-NEXT:    tn.while (%{{[^ ]*}} = %x) {
// CHECK-NEXT:      tn.yield %p
func.func @uncarry_invariants(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0, %1 = tn.while (%y = %x, %q = %p) {
    tn.yield %q
  } do (%y: tensor<f32>, %q: tensor<i1>) {
    %2 = tn.exp %y : tensor<f32>
    tn.yield %2, %q
  }
  func.return %0 : tensor<f32>
}

// The last is corrected for every negative dividend, so it is no modulo.
// CHECK-LABEL: @floor_division
// CHECK:         %[[MODULO:.*]] = tn.and %x,
// CHECK:         %[[FLOOR:.*]] = tn.shr %x,
// CHECK:         %[[OTHER:.*]] = tn.select
// CHECK:         func.return %[[MODULO]], %[[FLOOR]], %[[OTHER]]
func.func @floor_division(%x: tensor<i32>) -> (tensor<i32>, tensor<i32>, tensor<i32>) {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %eight = tn.constant 8 : tensor<i32>
  %remainder = tn.rem %x, %eight : tensor<i32>
  %quotient = tn.div %x, %eight : tensor<i32>
  %negative = tn.lt %x, %zero : tensor<i1>
  %inexact = tn.ne %remainder, %zero : tensor<i1>
  %both = tn.and %negative, %inexact : tensor<i1>
  %more = tn.add %remainder, %eight : tensor<i32>
  %less = tn.sub %quotient, %one : tensor<i32>
  %0 = tn.select %both, %more, %remainder : tensor<i32>
  %1 = tn.select %both, %less, %quotient : tensor<i32>
  %2 = tn.select %negative, %more, %remainder : tensor<i32>
  func.return %0, %1, %2 : tensor<i32>, tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @two_counters
// CHECK:      [[LAST:%[0-9a-z]+]] = tn.while (%i = %zero) {
// CHECK:      [[OTHER:%.*]] = tn.add [[LAST]], %
// CHECK-NEXT: func.return [[OTHER]]
func.func @two_counters(%n: tensor<i32>) -> tensor<i32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %0, %1 = tn.while (%i = %zero, %j = %one) {
    %2 = tn.lt %i, %n : tensor<i1>
    tn.yield %2
  } do (%k: tensor<i32>, %l: tensor<i32>) {
    %3 = tn.add %k, %one : tensor<i32>
    %4 = tn.add %l, %one : tensor<i32>
    tn.yield %3, %4
  }
  func.return %1 : tensor<i32>
}
