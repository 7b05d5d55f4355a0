// RUN: irkit-opt %s -p 'set-target{cpu=avx2},lower-to-uop' | FileCheck %s
// RUN: irkit-run %s --check

// A write under a condition is one store, in the only loop.
// CHECK-LABEL: uop.kernel @loop
// CHECK:         uop.load {{.*}} : vector<8xf32>
// CHECK:         uop.for %[[I:[^ ]*]] =
// CHECK:           %[[V:.*]] = uop.load %{{.*}}[%[[I]]] : f32
// CHECK-NOT:       uop.for
// CHECK:           uop.if
// CHECK-NEXT:        uop.store %[[V]]
// CHECK-LABEL: uop.program @main
// CHECK-NEXT:    uop.launch @loop
// CHECK-NEXT:  }
func.func @main(%a: tensor<1000xf32>, %x: tensor<1000xf32>) -> tensor<1000xf32> {
  %first = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %end = tn.constant 1000 : tensor<i32>
  %zero = tn.constant 0.0 : tensor<f32>
  %turns, %result = tn.while (%i = %first, %state = %a) {
    %going = tn.lt %i, %end : tensor<i1>
    tn.yield %going
  } do (%i: tensor<i32>, %state: tensor<1000xf32>) {
    %v = tn.gather %x, %i, axes = [0], along = [-1] : tensor<f32>
    %positive = tn.gt %v, %zero : tensor<i1>
    %everywhere = tn.broadcast %positive, axes = [] : tensor<1000xi1>
    %updated = tn.scatter %state, %v, %i, axes = [0], along = [-1] : tensor<1000xf32>
    %chosen = tn.select %everywhere, %updated, %state : tensor<1000xf32>
    %next = tn.add %i, %one : tensor<i32>
    tn.yield %next, %chosen
  }
  func.return %result : tensor<1000xf32>
}
