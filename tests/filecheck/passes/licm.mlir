// RUN: irkit-opt %s --licm | FileCheck %s

// CHECK-LABEL: @invariant
// CHECK:         uop.load %scale
// CHECK-NEXT:    uop.sqrt
// CHECK-NEXT:    uop.for
uop.kernel @invariant(%scale: memref<1xf32>, %y: memref<8xf32>, %n: index) {
  %c0 = uop.constant 0 : index
  uop.for %i = %c0 to %n {
    %0 = uop.load %scale[%c0] : f32
    %1 = uop.sqrt %0 : f32
    uop.store %1, %y[%i]
  }
}

// CHECK-LABEL: @written_in_the_loop
// CHECK:         uop.for
// CHECK-NEXT:      uop.load
uop.kernel @written_in_the_loop(%y: memref<8xf32>, %n: index) {
  %c0 = uop.constant 0 : index
  uop.for %i = %c0 to %n {
    %0 = uop.load %y[%c0] : f32
    uop.store %0, %y[%i]
  }
}

// If the loop runs no times, the index may be anything.
// CHECK-LABEL: @might_fault
// CHECK:         uop.for
// CHECK-NEXT:      uop.load
uop.kernel @might_fault(%x: memref<8xf32>, %y: memref<8xf32>, %n: index) {
  %c0 = uop.constant 0 : index
  uop.for %i = %c0 to %n {
    %0 = uop.load %x[%n] : f32
    uop.store %0, %y[%i]
  }
}

// The loop is sure to run, so whatever the index, the load would have been made.
// CHECK-LABEL: @sure_to_run
// CHECK:         uop.load
// CHECK-NEXT:    uop.for
uop.kernel @sure_to_run(%x: memref<8xf32>, %y: memref<8xf32>, %n: index) {
  %c0 = uop.constant 0 : index
  %c8 = uop.constant 8 : index
  uop.for %i = %c0 to %c8 {
    %0 = uop.load %x[%n] : f32
    uop.store %0, %y[%i]
  }
}

// CHECK-LABEL: @an_offset_is_free_on_a_gpu
// CHECK:         uop.for
// CHECK-NEXT:      uop.add
uop.kernel @an_offset_is_free_on_a_gpu(%y: memref<8xf32>, %n: index, %v: f32) local [2] {
  %c1 = uop.constant 1 : index
  uop.for %i = %c1 to %n {
    %0 = uop.add %n, %c1 : index
    uop.store %v, %y[%0]
  }
}

// CHECK-LABEL:   @no_more_than_the_registers_hold
// CHECK-COUNT-8:   uop.load
// CHECK-NEXT:      uop.for
// CHECK:             uop.load
uop.kernel @no_more_than_the_registers_hold(%x: memref<4xf32>, %y: memref<99xf32>, %n: index) {
  %c0 = uop.constant 0 : index
  uop.for %i = %c0 to %n {
    %v0 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v0, %y[%i]
    %v1 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v1, %y[%i]
    %v2 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v2, %y[%i]
    %v3 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v3, %y[%i]
    %v4 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v4, %y[%i]
    %v5 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v5, %y[%i]
    %v6 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v6, %y[%i]
    %v7 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v7, %y[%i]
    %v8 = uop.load %x[%c0] : vector<4xf32>
    uop.store %v8, %y[%i]
  }
}
