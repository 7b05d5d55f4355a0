// RUN: irkit-opt %s -p count-loops,dce | FileCheck %s

// The second counter follows from the first, and needs neither its wrap nor its clamp.
// CHECK-LABEL: @upwards
// CHECK:         uop.for %[[I:[^ ]*]] = %{{[^ ]*}} to %{{[^ ]*}} {
// CHECK-NEXT:      %[[J:.*]] = uop.add %{{.*}}, %[[I]] : index
// CHECK-NEXT:      uop.store %v, %y[%[[J]]]
// CHECK-NEXT:    }
uop.kernel @upwards(%y: memref<10xf32>, %v: f32) {
  %zero = uop.constant 0 : i32
  %one = uop.constant 1 : i32
  %nine = uop.constant 9 : i32
  %a, %b = uop.while (%i = %zero, %j = %one) {
    %0 = uop.lt %i, %nine : i1
    uop.yield %0
  } do (%i: i32, %j: i32) {
    %negative = uop.lt %j, %zero : i1
    %wrapped = uop.select %negative, %nine, %j : i32
    %0 = uop.max %wrapped, %zero : i32
    %1 = uop.min %nine, %0 : i32
    %2 = uop.cast %1 : index
    uop.store %v, %y[%2]
    %3 = uop.add %i, %one : i32
    %4 = uop.add %one, %j : i32
    uop.yield %3, %4
  }
}

// The counter's last value is used, so it is still carried. The clamp is needed, since the start may be anything.
// CHECK-LABEL: @downwards
// CHECK:         uop.for {{.*}} step 2 carry(%{{.*}} = %n)
// CHECK-NOT:       uop.max
// CHECK:           uop.min
uop.kernel @downwards(%y: memref<10xi32>, %n: i32) {
  %c0 = uop.constant 0 : index
  %zero = uop.constant 0 : i32
  %two = uop.constant 2 : i32
  %nine = uop.constant 9 : i32
  %last = uop.while (%i = %n) {
    %0 = uop.le %zero, %i : i1
    uop.yield %0
  } do (%i: i32) {
    %0 = uop.max %i, %zero : i32
    %1 = uop.min %0, %nine : i32
    %2 = uop.cast %1 : index
    uop.store %n, %y[%2]
    %3 = uop.sub %i, %two : i32
    uop.yield %3
  }
  uop.store %last, %y[%c0]
}

// CHECK-LABEL: @might_wrap_round
// CHECK:         uop.while
uop.kernel @might_wrap_round(%n: i32) {
  %zero = uop.constant 0 : i32
  %one = uop.constant 1 : i32
  %last = uop.while (%i = %zero) {
    %0 = uop.le %i, %n : i1
    uop.yield %0
  } do (%i: i32) {
    %0 = uop.add %i, %one : i32
    uop.yield %0
  }
}
