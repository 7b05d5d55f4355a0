// RUN: irkit-opt %s | irkit-opt --mlir-print-op-generic | irkit-opt | FileCheck %s
// RUN: irkit-opt %s --emit=opencl | FileCheck %s --check-prefix=C

// CHECK: opencl.kernel @"*/ dot"(%x: memref<8xf32>, %out: memref<8xf32>, %picture: memref<2x4xf32>) groups [2] local [4]
// C-NOT: pragma
// C: sampler_t clamped
// C: // groups [2], local [4]
// C-NEXT: __kernel __attribute__((reqd_work_group_size(4, 1, 1)))
// C-NEXT: void irkit_dot(
// C-NEXT: const __global float *restrict x_0,
// C-NEXT: __global float *out_1,
// C-NEXT: __read_only image2d_t picture_2) {
opencl.kernel @"*/ dot"(%x: memref<8xf32>, %out: memref<8xf32>, %picture: memref<2x4xf32>) groups [2] local [4]
    attributes {images = #irkit.ints<[2]>} {
  %c0 = c.constant 0 : i32
  %c8 = c.constant 8 : i32
  %nan = c.constant 0x7FC00001 : f32
  // CHECK: %tile = c.array local : memref<4xf32>
  // C-NEXT: __local float tile_3[4] __attribute__((aligned(16)));
  %tile = c.array local : memref<4xf32>
  // CHECK: %a = c.variable %nan : !c.variable<f32>
  // C-NEXT: float a_4 = as_float(0x7fc00001u);
  %a = c.variable %nan : !c.variable<f32>
  // CHECK: c.for %i = %c0 to %c8 step 2 {
  // C-NEXT: for (int i_5 = 0; i_5 < 8; i_5 += 2) {
  c.for %i = %c0 to %c8 step 2 {
    // What is read before an assignment and used after it needs a name.
    // C-NEXT: const float old_6 = a_4;
    // C-NEXT: a_4 = a_4 - (i_5 ? x_0[i_5] : as_float(0x7fc00001u));
    // C-NEXT: out_1[i_5] = old_6;
    %old = c.read %a : f32
    %0 = c.load %x, %i, %i, %nan : f32
    %1 = c.operator sub %old, %0 : f32
    c.assign %a, %1
    c.store %out, %i, %old
  }
  // CHECK: c.loop {
  // C: while (true) {
  c.loop {
    // CHECK: c.call get_local_id %c0 : i32
    // C-NEXT: if (!((int)get_local_id(0))) break;
    %0 = c.call get_local_id %c0 : i32
    c.break_unless %0
  }
  // CHECK: c.if %c8 {
  // CHECK: } else {
  // C: vstore2(read_imagef(picture_2, clamped, (int2)(0, 8)).s30, 0, tile_3);
  // C-NEXT: } else {
  // C-NEXT: barrier(CLK_LOCAL_MEM_FENCE);
  c.if %c8 {
    %0 = c.read_image %picture, %c0, %c8 : vector<4xf32>
    %1 = c.swizzle %0, lanes = [3, 0] : vector<2xf32>
    c.store %tile, %c0, %1
  } else {
    c.barrier local
  }
}
