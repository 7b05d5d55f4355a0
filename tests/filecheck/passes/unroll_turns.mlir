// RUN: irkit-opt %s --unroll-turns | FileCheck %s

// CHECK-LABEL: @short
// CHECK-NEXT: [[A:%.*]] = tn.mul %x, %x
// CHECK-NEXT: [[B:%.*]] = tn.mul [[A]], [[A]]
// CHECK-NEXT: func.return [[B]]
func.func @short(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 2 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<100000xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %c = tn.mul %b, %b : tensor<100000xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<100000xf32>
}

// CHECK-LABEL: @long
// CHECK: tn.while
func.func @long(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 1000 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<100000xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %c = tn.mul %b, %b : tensor<100000xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<100000xf32>
}

// CHECK-LABEL: @small
// CHECK: tn.while
func.func @small(%x: tensor<8xf32>) -> tensor<8xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 2 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<8xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %c = tn.mul %b, %b : tensor<8xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<8xf32>
}

// CHECK-LABEL: @mixes_elements
// CHECK: tn.while
func.func @mixes_elements(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 2 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<100000xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %c = tn.flip %b, axes = [0] : tensor<100000xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<100000xf32>
}

// CHECK-LABEL: @one_turn
// CHECK-NEXT: tn.flip %x
// CHECK-NEXT: func.return
func.func @one_turn(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 1 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<100000xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %c = tn.flip %b, axes = [0] : tensor<100000xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<100000xf32>
}
