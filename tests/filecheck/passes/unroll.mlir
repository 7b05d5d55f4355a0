// RUN: irkit-opt %s -p 'set-target{cpu=neon},unroll,dce' | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: irkit-opt %s -p 'set-target{device=gfx1100},unroll,dce' | FileCheck %s --check-prefixes=CHECK,GPU

// CHECK-LABEL: @short
// CHECK-NOT: uop.for
// CHECK-COUNT-3: uop.store
// CHECK-NOT: uop.store
uop.kernel @short(%x: f32, %y: memref<3xf32>) {
  %lo = uop.constant 0 : index
  %hi = uop.constant 3 : index
  uop.for %i = %lo to %hi {
    uop.store %x, %y[%i]
  }
}

// CHECK-LABEL: @long
// CPU: uop.for {{.*}} step 4
// CPU-COUNT-4: uop.store
// CPU-NEXT: }
// CPU-NEXT: uop.store
// GPU: uop.for {{.*}} step 13
uop.kernel @long(%x: f32, %y: memref<1001xf32>) {
  %lo = uop.constant 0 : index
  %hi = uop.constant 1001 : index
  uop.for %i = %lo to %hi {
    uop.store %x, %y[%i]
  }
}

// CHECK-LABEL: @product
// CPU: uop.for {{.*}} step 4
uop.kernel @product(%x: memref<1000xf32>, %y: memref<1000x32xf32>) {
  %lo = uop.constant 0 : index
  %hi = uop.constant 1000 : index
  uop.for %i = %lo to %hi {
    %0 = uop.load %x[%i] : f32
    %1 = uop.splat %0 : vector<32xf32>
    %2 = uop.mul %1, %1 : vector<32xf32>
    uop.store %2, %y[%i]
  }
}

// CHECK-LABEL: @unknown
// CPU: %[[ROUNDS:.*]] = uop.floordiv {{.*}}, by = 4
// CPU: %[[REST:.*]] = uop.mod {{.*}}, by = 4
// CPU: uop.for {{.*}} to %[[ROUNDS]]
// CPU-COUNT-4: uop.store
// CPU: uop.for {{.*}} to %[[REST]]
// GPU: uop.for %i = %lo to %n {
uop.kernel @unknown(%x: f32, %y: memref<1001xf32>, %n: index) {
  %lo = uop.constant 0 : index
  uop.for %i = %lo to %n {
    uop.store %x, %y[%i]
  }
}
