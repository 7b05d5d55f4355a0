// RUN: irkit-opt %s --update-in-place | FileCheck %s
// RUN: irkit-opt %s -p set-target,lower-to-kern,lower-serial,plan-memory | FileCheck %s --check-prefix=PLAN
// RUN: irkit-run %s --check

// CHECK:      tn.case
// CHECK-NEXT:   tn.gather %x
// CHECK-NOT:  tn.case
// PLAN-LABEL: uop.program
// PLAN-NOT:     uop.{{copy|if}}
func.func @main(%z: tensor<4096xf32>, %v: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>) -> (tensor<4096xf32>, tensor<f32>) {
  %x = tn.exp %z : tensor<4096xf32>
  %old = tn.gather %x, %i, axes = [0], along = [-1] : tensor<f32>
  %y = tn.scatter %x, %v, %i, axes = [0], along = [-1] : tensor<4096xf32>
  %new = tn.gather %y, %j, axes = [0], along = [-1] : tensor<f32>
  %sum = tn.add %old, %new : tensor<f32>
  func.return %y, %sum : tensor<4096xf32>, tensor<f32>
}
