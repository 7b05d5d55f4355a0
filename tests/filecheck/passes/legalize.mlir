// RUN: irkit-opt %s --split-input-file --legalize | FileCheck %s
// RUN: irkit-opt %s --split-input-file --legalize --legalize | FileCheck %s
// RUN: irkit-opt %s --split-input-file -p 'legalize{has=floor-division,safe-division,shifts,saturating-casts}' | FileCheck %s --check-prefix=HAS

// HAS-LABEL: @floor_division
// HAS-NOT: unchecked
// HAS-LABEL: @through_f64

// CHECK-LABEL: @floor_division
// CHECK: uop.shr %i,
// CHECK: uop.and %i,
// CHECK: uop.floordiv %i, by = 3 {unchecked}
// CHECK: %[[LIFTED:.*]] = uop.add %below,
// CHECK: uop.mod %[[LIFTED]], by = 3 {unchecked}
// CHECK: %[[SIGN:.*]] = uop.shr %any,
// CHECK: uop.xor %any, %[[SIGN]]
// CHECK: uop.floordiv {{.*}} {unchecked}
// CHECK: uop.xor {{.*}}, %[[SIGN]]
uop.kernel @floor_division(%any: index) groups [100] {
  %i = uop.group_id axis = 0 : index
  %seven = uop.constant 7 : index
  %below = uop.sub %i, %seven : index
  %0 = uop.floordiv %i, by = 8 : index
  %1 = uop.mod %i, by = 8 : index
  %2 = uop.floordiv %i, by = 3 : index
  %3 = uop.mod %below, by = 3 : index
  %4 = uop.floordiv %any, by = 3 : index
}

// -----

// CHECK-LABEL: @safe_division
// CHECK: %[[SAFE:.*]] = uop.select {{.*}}, %y : i32
// CHECK: uop.div %x, %[[SAFE]] {unchecked}
// CHECK: uop.rem %x, %seven : i32
uop.kernel @safe_division(%x: i32, %y: i32) {
  %seven = uop.constant 7 : i32
  %0 = uop.div %x, %y : i32
  %1 = uop.rem %x, %seven : i32
}

// -----

// CHECK-LABEL: @guarded_shift
// CHECK: %[[INSIDE:.*]] = uop.lt
// CHECK: %[[LEFT:.*]] = uop.shl %x, %y {unchecked}
// CHECK: uop.select %[[INSIDE]], %[[LEFT]]
// CHECK: uop.min
// CHECK: uop.shr %x, {{.*}} {unchecked}
// CHECK: uop.shr %x, %seven : i32
uop.kernel @guarded_shift(%x: i32, %y: i32) {
  %seven = uop.constant 7 : i32
  %0 = uop.shl %x, %y : i32
  %1 = uop.shr %x, %y : i32
  %2 = uop.shr %x, %seven : i32
}

// -----

// CHECK-LABEL: @saturating_cast
// CHECK: uop.ge %x
// CHECK: uop.cast {{.*}} {unchecked} : i32
// CHECK: uop.ne %x, %x
uop.kernel @saturating_cast(%x: f32) {
  %0 = uop.cast %x : i32
}

// -----

// CHECK-LABEL: @through_f64
// CHECK: uop.sqrt {{.*}} : f64
builtin.module attributes {irkit.target = #irkit.target<triple = "spir64", features = "fp64", vector_bits = 128,
    registers = 16, l1 = 1024, l2 = 1024, threads = 1, group_size = 64, local_bytes = 1024>} {
  uop.kernel @through_f64(%x: f32) {
    %0 = uop.sqrt %x : f32
  }
}

// -----

// CHECK-LABEL: @by_fma
// CHECK: uop.div {{.*}} {unchecked} : f32
// CHECK: uop.fma
// CHECK: uop.sqrt {{.*}} {unchecked} : f32
// CHECK: uop.fma
builtin.module attributes {irkit.target = #irkit.target<triple = "spir64", features = "", vector_bits = 128,
    registers = 16, l1 = 1024, l2 = 1024, threads = 1, group_size = 64, local_bytes = 1024>} {
  uop.kernel @by_fma(%x: f32, %y: f32) {
    %0 = uop.div %x, %y : f32
    %1 = uop.sqrt %x : f32
  }
}

// -----

// CHECK-LABEL: uop.program @large_splat
// CHECK-NEXT: uop.launch @fill(%y)
uop.program @large_splat() -> (%y: memref<1000000xf32>) {
  %0 = uop.data 1.0 : memref<1000000xf32>
  uop.copy %0, %y
}
