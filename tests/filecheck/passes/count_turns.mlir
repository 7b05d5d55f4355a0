// RUN: irkit-opt %s -p 'set-target{device=gpu},count-turns,fuse,plan-memory' | FileCheck %s
// RUN: irkit-opt %s -p 'set-target{cpu=avx2},count-turns' | FileCheck %s --check-prefix=CPU

// The host counts the turns, and reads nothing back.
// CHECK: uop.program
// CHECK: %[[TURNS:.*]] = uop.constant 4 : index
// CHECK: uop.for {{.*}} to %[[TURNS]]
// CHECK-NOT: uop.load
// CPU-NOT: turns =
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %zero = tn.constant 0 : tensor<i32>
  %0, %y = tn.while (%i = %zero, %a = %x) {
    %ten = tn.constant 10 : tensor<i32>
    %1 = tn.lt %i, %ten : tensor<i1>
    tn.yield %1
  } do (%j: tensor<i32>, %b: tensor<8xf32>) {
    %three = tn.constant 3 : tensor<i32>
    %2 = tn.add %j, %three : tensor<i32>
    %3 = tn.mul %b, %b : tensor<8xf32>
    tn.yield %2, %3
  }
  func.return %y : tensor<8xf32>
}
