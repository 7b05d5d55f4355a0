// RUN: irkit-opt %s --split-input-file --verify-diagnostics -p 'set-target{default=gpu},uop-to-opencl'

uop.kernel @k(%x: f32) {
  // expected-error @below {{the target has no 'uop.exp' for f32; run 'expand-math' first}}
  %0 = uop.exp %x : f32
}

// -----

// expected-error @below {{memref<3x7xf32> cannot be an image}}
uop.kernel @k(%x: memref<3x7xf32>) attributes {images = #irkit.ints<[0]>} {}

// -----

module attributes {irkit.target = #irkit.target<triple = "spir64", features = "", vector_bits = 128, registers = 64,
    l1 = 1024, l2 = 1024, threads = 1, group_size = 64, local_bytes = 1024>} {
  // expected-error @below {{the device has no images}}
  uop.kernel @k(%x: memref<3x8xf32>) attributes {images = #irkit.ints<[0]>} {}
}
