// RUN: irkit-opt %s --transpose-columns | FileCheck %s

// CHECK-LABEL: @by_columns
// CHECK:      [[W:%.*]] = tn.permute %w, order = [1, 0]
// CHECK:      tn.permute %x, order = [1, 0]
// CHECK:      tn.while
// CHECK-NOT:    tn.permute
// CHECK:        tn.gather [[W]], %k, axes = [0], along = [-1, 0]
// CHECK-NEXT:   tn.scatter {{.*}} axes = [0], along = [-1, 0] : tensor<100x500xf32>
// CHECK-NEXT:   tn.yield
// CHECK:      tn.permute {{.*}} : tensor<500x100xf32>
func.func @by_columns(%x: tensor<500x100xf32>, %w: tensor<500x100xf32>) -> tensor<500x100xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 100 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<500x100xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %2 = tn.gather %w, %k, axes = [1], along = [0, -1] : tensor<500xf32>
    %c = tn.scatter %b, %2, %k, axes = [1], along = [0, -1] : tensor<500x100xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<500x100xf32>
}

// CHECK-LABEL: @few_columns
// CHECK-NOT: tn.permute
func.func @few_columns(%x: tensor<500x100xf32>, %w: tensor<500x100xf32>) -> tensor<500x100xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 10 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<500x100xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %2 = tn.gather %w, %k, axes = [1], along = [0, -1] : tensor<500xf32>
    %c = tn.scatter %b, %2, %k, axes = [1], along = [0, -1] : tensor<500x100xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<500x100xf32>
}

// CHECK-LABEL: @rows_too
// CHECK-NOT: tn.permute
func.func @rows_too(%x: tensor<500x100xf32>) -> tensor<500x100xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %turns = tn.constant 100 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %1 = tn.lt %i, %turns : tensor<i1>
    tn.yield %1
  } do (%k: tensor<i32>, %b: tensor<500x100xf32>) {
    %next = tn.add %k, %one : tensor<i32>
    %2 = tn.reduce add %b, axes = [1] : tensor<500xf32>
    %c = tn.scatter %b, %2, %k, axes = [1], along = [0, -1] : tensor<500x100xf32>
    tn.yield %next, %c
  }
  func.return %y : tensor<500x100xf32>
}
