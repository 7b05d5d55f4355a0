// RUN: irkit-opt %s --split-input-file --verify-diagnostics -p 'set-target{device=gpu},uop-to-opencl'

// expected-error @below {{CUDA C++ has no 'c.operator' on vectors}}
cuda.kernel @k(%x: memref<4xf32>) {
  %0 = c.constant 1.0 : vector<4xf32>
  %1 = c.operator neg %0 : vector<4xf32>
}

// -----

// expected-error @below {{OpenCL C has no 'to_half'}}
opencl.kernel @k(%x: f32) {
  %0 = c.call to_half %x : ui16
}

// -----

uop.kernel @k(%x: f32) local [48] {
  // expected-error @below {{needs a group of whole runs of 32}}
  %0 = uop.wave_swap %x, by = 1 : f32
}

// -----

uop.kernel @k(%x: f32) local [32] {
  // expected-error @below {{'by' must be from 1 to 31}}
  %0 = uop.wave_swap %x, by = 32 : f32
}

// -----

uop.kernel @k(%x: f32) local [32] {
  // expected-error @below {{cannot lower 'uop.wave_swap' to OpenCL C}}
  %0 = uop.wave_swap %x, by = 1 : f32
}
