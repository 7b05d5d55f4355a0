// RUN: irkit-opt %s --split-input-file --verify-diagnostics

opencl.kernel @k(%x: memref<8xf32>) {
  // expected-error @below {{C has no values of type i1}}
  %0 = c.constant true : i1
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  // expected-error @below {{C has no values of type vector<32xf32>}}
  %0 = c.constant 1.0 : vector<32xf32>
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{there is no 'addd'; did you mean 'add'?}}
  %0 = c.operator addd %f, %f : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{'fma' takes 3 operands}}
  %0 = c.call fma %f : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %b = c.constant 1 : i8
  // expected-error @below {{'add' does not take i8}}
  %0 = c.operator add %b, %b : i8
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{'xor' does not take f32}}
  %0 = c.operator xor %f, %f : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %v = c.constant 1.0 : vector<4xf32>
  // expected-error @below {{the result must be (vector<4xi32>)}}
  %0 = c.operator lt %v, %v : i32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{the operands must be (i32, f32, f32)}}
  %0 = c.choose %f, %f, %f : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %v = c.constant 1.0 : vector<4xf32>
  // expected-error @below {{takes one operand with as many lanes}}
  %0 = c.convert %v : i32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{takes one operand of the result's size}}
  %0 = c.as %f : i64
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %v = c.constant 1.0 : vector<4xf32>
  // expected-error @below {{the lanes are out of range}}
  %0 = c.swizzle %v, lanes = [4] : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  %v = c.constant 1.0 : vector<4xf32>
  // expected-error @below {{the parts do not fill a vector}}
  %0 = c.vector %v, %f : vector<8xf32>
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  // expected-error @below {{the space must be 'local' or 'private'}}
  %0 = c.array global : memref<4xf32>
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  // expected-error @below {{must be outside every loop}}
  c.loop { %0 = c.array local : memref<4xf32> }
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{the index must be an integer}}
  %0 = c.load %x, %f : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  // expected-error @below {{the buffer holds f32, not i32}}
  c.store %x, %i, %i
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  // expected-error @below {{the condition and the fill value must be (i32, f32)}}
  %0 = c.load %x, %i, %i : f32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  // expected-error @below {{reads an image argument}}
  %0 = c.read_image %x, %i, %i : vector<4xf32>
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  // expected-error @below {{the fence must be 'local' or 'global'}}
  c.barrier all
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  // expected-error @below {{the first value must be (f32)}}
  %0 = c.variable %i : !c.variable<f32>
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %var = c.variable : !c.variable<f32>
  // expected-error @below {{the result must be (f32)}}
  %0 = c.read %var : i32
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  %var = c.variable : !c.variable<f32>
  // expected-error @below {{the value must be (f32)}}
  c.assign %var, %i
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %f = c.constant 1.0 : f32
  // expected-error @below {{a bound must be an integer}}
  c.for %n = %f to %f {}
}

// -----

opencl.kernel @k(%x: memref<8xf32>) {
  %i = c.constant 0 : i32
  // expected-error @below {{expects parent op 'c.loop'}}
  c.break_unless %i
}

// -----

// expected-error @below {{cannot hold 'uop.constant'}}
opencl.kernel @k() {
  %0 = uop.constant 0 : i32
}

// -----

// expected-error @below {{memref<7xf32> does not fit in an image}}
opencl.kernel @k(%x: memref<7xf32>) attributes {images = #irkit.ints<[0]>} {}
