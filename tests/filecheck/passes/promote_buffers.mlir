// RUN: irkit-opt %s -p promote-buffers,dce | FileCheck %s

// The argument is loaded once and stored once. The flag is dead between turns, so it is not carried.
// CHECK-LABEL: @carried
// CHECK-NOT:     uop.alloc
// CHECK:         %[[FIRST:.*]] = uop.load %n
// CHECK-NEXT:    %[[LAST:.*]] = uop.while (%[[N:[^ ]*]] = %[[FIRST]]) {
// CHECK-NEXT:      %[[GOING:.*]] = uop.lt %[[N]],
// CHECK-NEXT:      uop.yield %[[GOING]]
// CHECK:           %[[NEXT:.*]] = uop.if
// CHECK:           uop.yield %[[NEXT]]
// CHECK:         uop.store %[[LAST]], %n
uop.kernel @carried(%n: memref<1xi32>, %limit: i32, %doubles: i1) {
  %c0 = uop.constant 0 : index
  %flag = uop.alloc local : memref<1xi1>
  uop.while () {
    %0 = uop.load %n[%c0] : i32
    %1 = uop.lt %0, %limit : i1
    uop.store %1, %flag[%c0]
    %2 = uop.load %flag[%c0] : i1
    uop.yield %2
  } do () {
    uop.if %doubles {
      %0 = uop.load %n[%c0] : i32
      %1 = uop.add %0, %0 : i32
      uop.store %1, %n[%c0]
    }
    uop.yield
  }
}

// CHECK-LABEL: @lanes
// CHECK:         uop.while (%{{[^,]*}}) {
// CHECK-NOT:       uop.load
// CHECK:           uop.shuffle {{.*}} lanes = [2] : f32
// CHECK:           uop.shuffle {{.*}} lanes = [0, 5, 2, 3] : vector<4xf32>
uop.kernel @lanes(%x: memref<4xf32>, %going: i1) {
  %c0 = uop.constant 0 : index
  %c1 = uop.constant 1 : index
  %c2 = uop.constant 2 : index
  uop.while () {
    uop.yield %going
  } do () {
    %0 = uop.load %x[%c0] : vector<4xf32>
    %1 = uop.neg %0 : vector<4xf32>
    uop.store %1, %x[%c0]
    %2 = uop.load %x[%c2] : f32
    uop.store %2, %x[%c1]
    uop.yield
  }
}

// One is read at an unknown place, and the condition writes the other for the body.
// CHECK-LABEL: @stay_in_memory
// CHECK:         uop.while () {
// CHECK-NEXT:      uop.load %x
// CHECK-NEXT:      uop.store %{{.*}}, %y
uop.kernel @stay_in_memory(%x: memref<4xi1>, %y: memref<1xi1>, %at: index) {
  %c0 = uop.constant 0 : index
  uop.while () {
    %0 = uop.load %x[%at] : i1
    uop.store %0, %y[%c0]
    uop.yield %0
  } do () {
    %0 = uop.load %y[%c0] : i1
    uop.store %0, %x[%c0]
    uop.yield
  }
}
