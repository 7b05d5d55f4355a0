// RUN: irkit-opt %s --split-input-file --verify-diagnostics

uop.kernel @k() local [48] {
  %x = uop.constant 1.0 : vector<16xf16>
  %zero = uop.constant 0.0 : vector<8xf32>
  // expected-error @below {{needs a group of whole runs of 32}}
  %0 = uop.wave_product %x, %x, %zero : vector<8xf32>
}

// -----

uop.kernel @k() local [32] {
  %x = uop.constant 1.0 : vector<16xf32>
  %zero = uop.constant 0.0 : vector<8xf32>
  // expected-error @below {{the factors}}
  %0 = uop.wave_product %x, %x, %zero : vector<8xf32>
}

// -----

// expected-error @below {{a matrix loop is all that a loop by 16 leaves of a reduction}}
kern.kernel @k(%x: tensor<64xf32>) {
  %sum = kern.stage sum() reduce add(k: 64) {
    %0 = kern.read %x[k]
    kern.yield %0
  }
  kern.yield %sum
} schedule {
  sum: loops [k by 8, k matrix]
}
