// RUN: irkit-opt %s -p 'set-target{cpu=avx2},inline-launches' | FileCheck %s
// RUN: irkit-opt %s -p 'set-target{device=gfx1100},inline-launches' | FileCheck %s --check-prefix=GPU

uop.kernel @double(%x: memref<1xi32>, %y: memref<1xi32>) {
  %c0 = uop.group_id axis = 0 : index
  %0 = uop.load %x[%c0] : i32
  %1 = uop.add %0, %0 : i32
  uop.store %1, %y[%c0]
}
uop.kernel @shared(%y: memref<1xi32>) groups [2] {
}
uop.kernel @long(%y: memref<1xi32>) {
  %c0 = uop.constant 0 : index
  %many = uop.constant 100000 : index
  uop.for %i = %c0 to %many {
    %0 = uop.cast %i : i32
    uop.store %0, %y[%c0]
  }
}

// GPU-NOT:     @loop
// CHECK-NOT:   uop.kernel @double
// CHECK-LABEL: uop.kernel @loop(%{{[^,]*}}) attributes {stoppable}
// CHECK:         %[[ONE:.*]] = uop.constant 1 : i32
// CHECK-COUNT-2: uop.alloc local
// CHECK-NEXT:    uop.store %[[ONE]]
// CHECK-NEXT:    uop.for
// CHECK:           uop.add

// The copy of the starting value goes along, and so do temporaries that nothing else uses.
// CHECK-LABEL: uop.program @whole
// CHECK-NOT:     uop.temp
// CHECK-NOT:     uop.copy
// CHECK:         uop.launch @loop(%y)
// CHECK-NEXT:  }
uop.program @whole() -> (%y: memref<1xi32>) {
  %c0 = uop.constant 0 : index
  %c9 = uop.constant 9 : index
  %one = uop.data 1 : memref<1xi32>
  %a = uop.temp offset = 0 : memref<1xi32>
  %b = uop.temp offset = 64 : memref<1xi32>
  uop.copy %one, %a
  uop.for %i = %c0 to %c9 {
    uop.launch @double(%a, %b)
    uop.copy %b, %a
    uop.copy %b, %y
  }
}

// Only the inner loop is small. Its temporaries might carry values from one run to the next, so they stay, but apart.
// CHECK-LABEL: uop.program @inner
// CHECK:         uop.temp offset = 0
// CHECK-NEXT:    uop.temp offset = 64
// CHECK-NEXT:    uop.for
// CHECK-NEXT:      uop.launch @shared
// CHECK-NEXT:      uop.launch @loop_1
uop.program @inner() -> (%y: memref<1xi32>) {
  %c0 = uop.constant 0 : index
  %c9 = uop.constant 9 : index
  %a = uop.temp offset = 0 : memref<1xi32>
  %b = uop.temp offset = 0 : memref<1xi32>
  uop.for %i = %c0 to %c9 {
    uop.launch @shared(%y)
    uop.for %j = %c0 to %c9 {
      uop.launch @double(%y, %a)
      uop.launch @double(%a, %y)
      uop.launch @double(%y, %b)
      uop.launch @double(%b, %y)
    }
  }
}

// CHECK-LABEL: uop.program @nothing_to_gain
// CHECK:         uop.for
// CHECK-NEXT:      uop.launch @long
uop.program @nothing_to_gain() -> (%y: memref<1xi32>) {
  %c0 = uop.constant 0 : index
  %c9 = uop.constant 9 : index
  uop.for %i = %c0 to %c9 {
    uop.launch @long(%y)
  }
}
