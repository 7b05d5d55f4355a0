// RUN: irkit-opt %s --strength-reduce | FileCheck %s

// CHECK-LABEL: @neighbours_share_a_product
// CHECK: %[[PRODUCT:.*]] = uop.mul %i,
// CHECK-NEXT: %[[FIRST:.*]] = uop.add %row, %[[PRODUCT]]
// CHECK-NEXT: uop.store %x, %y[%[[FIRST]]]
// CHECK-NEXT: %[[SECOND:.*]] = uop.add %[[FIRST]],
// CHECK-NEXT: uop.store %x, %y[%[[SECOND]]]
uop.kernel @neighbours_share_a_product(%x: f32, %y: memref<1000xf32>, %row: index, %i: index) {
  %one = uop.constant 1 : index
  %hundred = uop.constant 100 : index
  %0 = uop.mul %i, %hundred : index
  %1 = uop.add %row, %0 : index
  uop.store %x, %y[%1]
  %2 = uop.add %i, %one : index
  %3 = uop.mul %2, %hundred : index
  %4 = uop.add %row, %3 : index
  uop.store %x, %y[%4]
}

// CHECK-LABEL: @constants_cancel
// CHECK-NEXT: uop.store %x, %y[%i]
uop.kernel @constants_cancel(%x: f32, %y: memref<1000xf32>, %i: index) {
  %one = uop.constant 1 : index
  %0 = uop.add %i, %one : index
  %1 = uop.sub %0, %one : index
  uop.store %x, %y[%1]
}

// CHECK-LABEL: @hoisted_constant_stays
// CHECK: %[[START:.*]] = uop.add %row,
// CHECK: uop.for
// CHECK-NEXT: %[[AT:.*]] = uop.add %[[START]], %i
// CHECK-NEXT: uop.store %x, %y[%[[AT]]]
uop.kernel @hoisted_constant_stays(%x: f32, %y: memref<1000xf32>, %row: index, %n: index) {
  %one = uop.constant 1 : index
  %0 = uop.add %row, %one : index
  uop.for %i = %one to %n {
    %1 = uop.add %0, %i : index
    uop.store %x, %y[%1]
  }
}
