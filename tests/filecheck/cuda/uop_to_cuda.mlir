// RUN: irkit-opt %s --split-input-file -p 'set-target{device=sm_90},uop-to-cuda' --emit=cuda | FileCheck %s

// An aligned vector moves in one piece, and any other lane by lane. Only what is used is defined.
// CHECK-NOT: typedef
// CHECK: struct alignas(sizeof(T) * N) vec
// CHECK-NOT: INFINITY
// CHECK: extern "C" __global__ __launch_bounds__(32)
// CHECK-NEXT: void irkit_shift(
// CHECK-NEXT: const float *__restrict__ x_0,
// CHECK: (int)threadIdx.x * 2
// CHECK: *(vec<float, 2> *)(out_1 + v2) = vec<float, 2>{-x_0[v3], -x_0[v3 + 1]};
uop.kernel @shift(%x: memref<65xf32>, %out: memref<64xf32>) local [32] {
  %one = uop.constant 1 : index
  %two = uop.constant 2 : index
  %item = uop.local_id axis = 0 : index
  %even = uop.mul %item, %two : index
  %odd = uop.add %even, %one : index
  %0 = uop.load %x[%odd] : vector<2xf32>
  %1 = uop.neg %0 : vector<2xf32>
  uop.store %1, %out[%even]
}

// -----

// A swap stays out of the arm that uses it, since every work-item must make it.
// CHECK: __shfl_xor_sync
// CHECK: const float [[OTHER:v[0-9]+]] = wave_swap({{.*}}, 16);
// CHECK-NEXT: if (
// CHECK-NEXT: = to_half([[OTHER]]);
uop.kernel @swap(%x: memref<32xf32>, %out: memref<32xf16>) local [32] {
  %half = uop.constant 16 : index
  %item = uop.local_id axis = 0 : index
  %0 = uop.load %x[%item] : f32
  %1 = uop.wave_swap %0, by = 16 : f32
  %2 = uop.cast %1 : f16
  %low = uop.lt %item, %half : i1
  uop.store %2, %out[%item] if %low
}
