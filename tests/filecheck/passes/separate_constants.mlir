// RUN: irkit-opt %s -p 'mark-arguments{constant=0 donated=1}' | FileCheck %s --check-prefix=MARKED
// RUN: irkit-opt %s -p 'mark-arguments{constant=0 donated=1},separate-constants' | FileCheck %s
// RUN: irkit-opt %s -p 'separate-constants' | FileCheck %s --check-prefix=PLAIN
// RUN: irkit-opt %s -p 'mark-arguments{constant=0},lower-to-kern,tune{seconds=0.01}' | FileCheck %s --check-prefix=TUNED

// MARKED: irkit.constant = #irkit.ints<[0]>, irkit.donated = #irkit.ints<[1]>

// CHECK-LABEL: func.func @main(%x: tensor<4xf32>,
// CHECK-SAME: irkit.donated = #irkit.ints<[0]>
// CHECK-SAME: irkit.inputs = #irkit.ints<[1, 2]>
// CHECK-NEXT: tn.mul
// CHECK-LABEL: func.func @prepare
// CHECK-SAME: irkit.inputs = #irkit.ints<[0]>, irkit.prepares
// CHECK-NEXT: tn.exp

// PLAIN-NOT: @prepare

// TUNED: uop.mul
// TUNED: } schedule {
// TUNED: uop.exp
// TUNED-NOT: schedule
func.func @main(%w: tensor<4xf32>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.exp %w : tensor<4xf32>
  %1 = tn.mul %x, %0 : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}
