// RUN: irkit-opt %s -p 'set-target{cpu=avx512},fuse,schedule' --split-input-file | FileCheck %s
// RUN: irkit-opt %s -p 'set-target{cpu=avx2},fuse,schedule' --split-input-file | FileCheck %s --check-prefix=AVX2

// A product keeps a block in registers, and packs a panel of the weights for it.
// CHECK-LABEL: kern.kernel @dot
// CHECK:       } schedule {
// CHECK-NEXT:    out: loops [{{.*}} thread, {{.*}}i by 6, {{.*}}i unroll, j vector]
// CHECK-NEXT:    dot: in registers, loops [k]
// CHECK:         : at out.j by
func.func @main(%x: tensor<512x512xf32>, %w: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<512x512xf32>
  func.return %0 : tensor<512x512xf32>
}

// -----

// Small work wakes no threads.
// CHECK-LABEL: kern.kernel @neg
// CHECK:       } schedule {
// CHECK-NOT:     thread
// CHECK:         i vector]
func.func @main(%x: tensor<256xf32>) -> tensor<256xf32> {
  %0 = tn.neg %x : tensor<256xf32>
  func.return %0 : tensor<256xf32>
}

// -----

// A schedule that is there already stays.
// CHECK-LABEL: kern.kernel @mine
// CHECK-LABEL: } schedule {
// CHECK-NEXT:    out: loops [i by 3, i]
kern.kernel @mine(%x: tensor<256xf32>) {
  %out = kern.stage out(i: 256) {
    %0 = kern.read %x[i]
    kern.yield %0
  }
  kern.yield %out
} schedule {
  out: loops [i by 3, i]
}

// -----

// A packed operand lies in panels, as wide as the block.
// CHECK-LABEL: } schedule {
// CHECK: tile2: at out.j by 256, {{.*}}, layout [j by 64, k, j]
func.func @main(%0: tensor<512x512xf32>, %1: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<512x512xf32>
  func.return %2 : tensor<512x512xf32>
}

// -----

// An operand that is read once by each block is not packed.
// CHECK-LABEL: } schedule {
// CHECK: tile2: in registers
func.func @main(%0: tensor<6x64xf32>, %1: tensor<64x64xf32>) -> tensor<6x64xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<6x64xf32>
  func.return %2 : tensor<6x64xf32>
}

// -----

// A panel that would leave the cache is cut into slabs.
// CHECK-LABEL: } schedule {
// CHECK: dot: at out{{.*}}, loops [k by 512, j by 64, i by 6, k,
// CHECK-NEXT: tile2: at dot.k by 512
func.func @main(%0: tensor<600x4096xf32>, %1: tensor<4096x1024xf32>) -> tensor<600x1024xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<600x1024xf32>
  func.return %2 : tensor<600x1024xf32>
}

// -----

// A block may run past the end of a packed operand, so only the copy is peeled.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: loops [j by 64 thread, i by 258 thread, i by 6, i unroll, j vector]
// CHECK: tile2: {{.*}} peel
func.func @main(%0: tensor<512x512xf32>, %1: tensor<512x250xf32>) -> tensor<512x250xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<512x250xf32>
  func.return %2 : tensor<512x250xf32>
}

// -----

// A dear epilogue is not repeated for each register of the block.
// CHECK-LABEL: } schedule {
// CHECK: dot: at out.i by 6
func.func @main(%0: tensor<256x256xf32>, %1: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<256x256xf32>
  %3 = tn.tanh %2 : tensor<256x256xf32>
  func.return %3 : tensor<256x256xf32>
}

// -----

// The writer of a tile keeps its own layout if its reader can turn squares of it.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: {{.*}} i by 16, j by 16, i unroll, j vector]
// CHECK-NEXT: dot: at {{.*}} j vector]
func.func @main(%0: tensor<20x256xf32>, %1: tensor<256x512xf32>) -> tensor<512x20xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<20x512xf32>
  %3 = tn.neg %2 : tensor<20x512xf32>
  %4 = tn.permute %3, order = [1, 0] : tensor<512x20xf32>
  func.return %4 : tensor<512x20xf32>
}

// -----

// A transposed read takes a square.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: loops [{{.*}}i unroll, j vector]
func.func @main(%0: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %1 = tn.permute %0, order = [1, 0] : tensor<256x256xf32>
  func.return %1 : tensor<256x256xf32>
}

// -----

// A short reduction is unrolled.
// CHECK-LABEL: } schedule {
// CHECK: sum: in registers, loops [k unroll]
func.func @main(%0: tensor<3x4096xf32>) -> tensor<4096xf32> {
  %1 = tn.reduce add %0, axes = [0] : tensor<4096xf32>
  func.return %1 : tensor<4096xf32>
}

// -----

// A long sum is done in blocks.
// CHECK-LABEL: } schedule {
// CHECK: sum: in registers, loops [k by 16384, k by 256,
func.func @main(%0: tensor<64x1048576xf32>) -> tensor<64xf32> {
  %1 = tn.reduce add %0, axes = [1] : tensor<64xf32>
  func.return %1 : tensor<64xf32>
}

// -----

// A long map gets more tasks than threads, and vectors of four registers.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: loops [i by 262144 thread, i by 64, i vector]
func.func @main(%0: tensor<4194304xf32>) -> tensor<4194304xf32> {
  %1 = tn.exp %0 : tensor<4194304xf32>
  func.return %1 : tensor<4194304xf32>
}

// -----

// Where writing the results takes longest, they are written row by row.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: loops [i by {{[0-9]+}} thread, i by 5, j by 80,
func.func @main(%0: tensor<2000x3xf32>, %1: tensor<3x2000xf32>) -> tensor<2000x2000xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<2000x2000xf32>
  func.return %2 : tensor<2000x2000xf32>
}

// -----

// Short rows go many to a tile.
// CHECK-LABEL: } schedule {
// CHECK: log: at out.i by 64
func.func @main(%0: tensor<4096x64xf32>) -> tensor<4096x64xf32> {
  %1 = tn.reduce add %0, axes = [1] : tensor<4096xf32>
  %2 = tn.log %1 : tensor<4096xf32>
  %3 = tn.broadcast %2, axes = [0] : tensor<4096x64xf32>
  %4 = tn.mul %0, %3 : tensor<4096x64xf32>
  func.return %4 : tensor<4096x64xf32>
}

// -----

// Lookups take vectors of four registers, whose gathers overlap.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out: loops [{{.*}}i by 64, i vector]
func.func @main(%0: tensor<1000xf32>, %1: tensor<65536xi32>) -> tensor<65536xf32> {
  %2 = tn.gather %0, %1, axes = [0], along = [-1] : tensor<65536xf32>
  func.return %2 : tensor<65536xf32>
}

// -----

// Weights in main memory are streamed a few rows at a time, not walked down their columns.
// CHECK-LABEL: } schedule {
// CHECK-NEXT: out:
// CHECK-NEXT: dot: at out.j by {{[0-9]+}}, loops [k by 16,
func.func @main(%0: tensor<6x2048xf32>, %1: tensor<2048x2048xf32>) -> tensor<6x2048xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<6x2048xf32>
  func.return %2 : tensor<6x2048xf32>
}

// -----

// Threads share out the columns of streamed weights, so that each is read once.
// AVX2-LABEL: tensor<30000x2000xf32>
// AVX2: out: loops [j by {{[0-9]+}} thread, i,
// AVX2-NEXT: dot: at out.j by {{[0-9]+}}, loops [k by 30,
func.func @main(%0: tensor<8x30000xf32>, %1: tensor<30000x2000xf32>) -> tensor<8x2000xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<8x2000xf32>
  func.return %2 : tensor<8x2000xf32>
}

// -----

// Lanes along the 16 rows need the least arithmetic, but would fetch the weights in runs of 24 bytes.
// AVX2-LABEL: tensor<16x4096xf32>
// AVX2: dot: {{.*}}, j vector]
func.func @main(%0: tensor<16x4096xf32>, %1: tensor<4096x4096xf32>) -> tensor<16x4096xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<16x4096xf32>
  func.return %2 : tensor<16x4096xf32>
}

// -----

// With narrow vectors, a few rows take fewer streams.
// AVX2-LABEL: tensor<2x2048xf32>
// AVX2: dot: at out.j by {{[0-9]+}}, loops [k by 8,
func.func @main(%0: tensor<2x2048xf32>, %1: tensor<2048x2048xf32>) -> tensor<2x2048xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<2x2048xf32>
  func.return %2 : tensor<2x2048xf32>
}
