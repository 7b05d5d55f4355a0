// RUN: irkit-opt %s --fuse --split-input-file | FileCheck %s
// RUN: irkit-opt %s --fuse --split-input-file --remarks=fuse 2>&1 | FileCheck %s --check-prefix=REMARK

// Movement becomes indices.
// CHECK-LABEL: kern.kernel @exp
// CHECK:         kern.read %in[j, i]
// CHECK-NEXT:    uop.exp
func.func @main(%x: tensor<64x32xf32>) -> tensor<32x64xf32> {
  %0 = tn.permute %x, order = [1, 0] : tensor<32x64xf32>
  %1 = tn.exp %0 : tensor<32x64xf32>
  func.return %1 : tensor<32x64xf32>
}

// -----

// A product, its bias and its activation are one kernel.
// CHECK-LABEL: kern.kernel @dot
// CHECK:         kern.stage dot(i: 256, j: 256) reduce add(k: 256)
// CHECK:         uop.tanh
// CHECK-LABEL: func.func @main
// CHECK-NEXT:    kern.call @dot
// CHECK-NEXT:    func.return
func.func @main(%x: tensor<256x256xf32>, %w: tensor<256x256xf32>, %b: tensor<256xf32>) -> tensor<256x256xf32> {
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<256x256xf32>
  %1 = tn.broadcast %b, axes = [1] : tensor<256x256xf32>
  %2 = tn.add %0, %1 : tensor<256x256xf32>
  %3 = tn.tanh %2 : tensor<256x256xf32>
  func.return %3 : tensor<256x256xf32>
}

// -----

// Every element needs the whole sum, so there are two kernels. That takes no search.
// REMARK: 'tn.reduce', since every task of its reader's kernel would need all of it
// CHECK-LABEL: func.func @normalize
// CHECK-NEXT:    %[[SUM:.*]] = kern.call @sum(%x)
// CHECK-NEXT:    kern.call @div(%x, %[[SUM]])
func.func @normalize(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %0 = tn.reduce add %x, axes = [0] : tensor<f32>
  %1 = tn.broadcast %0, axes = [] : tensor<1048576xf32>
  %2 = tn.div %x, %1 : tensor<1048576xf32>
  func.return %2 : tensor<1048576xf32>
}

// -----

// Equal kernels are made once.
// CHECK-LABEL: func.func @twice
// CHECK-NEXT:    kern.call @neg(%x)
// CHECK-NEXT:    tn.scan
// CHECK-NEXT:    kern.call @neg(
func.func @twice(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = tn.neg %x : tensor<8xf32>
  %1 = tn.scan add %0, axis = 0 : tensor<8xf32>
  %2 = tn.neg %1 : tensor<8xf32>
  func.return %2 : tensor<8xf32>
}

// -----

// A dear value that is read twice is a stage.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage exp(
// CHECK-NOT: kern.kernel
func.func @main(%0: tensor<2x16xf32>) -> tensor<2x16xf32> {
  %1 = tn.exp %0 : tensor<2x16xf32>
  %2 = tn.reduce add %1, axes = [1] : tensor<2xf32>
  %3 = tn.broadcast %2, axes = [0] : tensor<2x16xf32>
  %4 = tn.div %1, %3 : tensor<2x16xf32>
  func.return %4 : tensor<2x16xf32>
}

// -----

// A cheap one is computed for each read.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage out(
// CHECK-COUNT-2: uop.neg
func.func @main(%0: tensor<256xf32>) -> tensor<256xf32> {
  %1 = tn.neg %0 : tensor<256xf32>
  %2 = tn.flip %1, axes = [0] : tensor<256xf32>
  %3 = tn.add %1, %2 : tensor<256xf32>
  func.return %3 : tensor<256xf32>
}

// -----

// A cheap one that finishes a reduction is stored in its place.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage mul(
func.func @main(%0: tensor<64x16xf32>, %1: tensor<16x64xf32>) -> tensor<64x64xf32> {
  %2 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<64x64xf32>
  %3 = tn.constant 0.5 : tensor<64x64xf32>
  %4 = tn.mul %2, %3 : tensor<64x64xf32>
  %5 = tn.reduce max %4, axes = [1] : tensor<64xf32>
  %6 = tn.broadcast %5, axes = [0] : tensor<64x64xf32>
  %7 = tn.sub %4, %6 : tensor<64x64xf32>
  func.return %7 : tensor<64x64xf32>
}

// -----

// An operand that a reduction reads again and again gets a copy, unless it is a stage of the same kernel.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage tile1(
// CHECK: kern.stage tile2(
// CHECK: %[[HIDDEN:.*]] = kern.stage tanh(
// CHECK-NOT: kern.read %[[HIDDEN]]
// CHECK: kern.stage dot2(
// CHECK-NEXT: kern.read %[[HIDDEN]]
func.func @main(%0: tensor<512x16xf32>, %1: tensor<16x64xf32>, %2: tensor<64x16xf32>) -> tensor<512x16xf32> {
  %3 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<512x64xf32>
  %4 = tn.tanh %3 : tensor<512x64xf32>
  %5 = tn.dot %4, %2, lhs_contract = [1], rhs_contract = [0] : tensor<512x16xf32>
  func.return %5 : tensor<512x16xf32>
}

// -----

// Where each task would compute all of the first product, the two stay apart. Each keeps what finishes it.
// CHECK-LABEL: builtin.module
// CHECK: kern.kernel
// CHECK: uop.tanh
// CHECK: kern.kernel
// CHECK-NOT: uop.tanh
func.func @main(%0: tensor<8x256xf32>, %1: tensor<256x256xf32>, %2: tensor<256x256xf32>) -> tensor<8x256xf32> {
  %3 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<8x256xf32>
  %4 = tn.tanh %3 : tensor<8x256xf32>
  %5 = tn.dot %4, %2, lhs_contract = [1], rhs_contract = [0] : tensor<8x256xf32>
  func.return %5 : tensor<8x256xf32>
}

// -----

// A value with the root's shape is one more result of its reader's kernel.
// CHECK-LABEL: builtin.module
// CHECK: func.func
// CHECK-NEXT: %{{.*}}, %{{.*}} = kern.call
func.func @main(%0: tensor<256xf32>) -> (tensor<256xf32>, tensor<256xf32>) {
  %1 = tn.exp %0 : tensor<256xf32>
  %2 = tn.neg %1 : tensor<256xf32>
  func.return %1, %2 : tensor<256xf32>, tensor<256xf32>
}

// -----

// A reduction does not wait for its reader while other large values are stored.
// CHECK-LABEL: builtin.module
// CHECK: func.func
// CHECK-NEXT: tn.scan
// CHECK-NEXT: kern.call @sum
// CHECK-NEXT: tn.scan
func.func @main(%0: tensor<1024x1024xf32>, %1: tensor<1024x1024xf32>) -> tensor<1x1024xf32> {
  %2 = tn.scan add %0, axis = 0 : tensor<1024x1024xf32>
  %3 = tn.reduce add %2, axes = [0] : tensor<1024xf32>
  %4 = tn.scan add %1, axis = 0 : tensor<1024x1024xf32>
  %5 = tn.slice %4, start = [0, 0], stop = [1, 1024], step = [1, 1] : tensor<1x1024xf32>
  %6 = tn.reshape %3 : tensor<1x1024xf32>
  %7 = tn.mul %5, %6 : tensor<1x1024xf32>
  func.return %7 : tensor<1x1024xf32>
}

// -----

// Padding with zeros needs no select.
// CHECK-LABEL: builtin.module
// CHECK: or zero
// CHECK-NOT: uop.select
func.func @main(%0: tensor<256xf32>) -> tensor<258xf32> {
  %1 = tn.constant 0.0 : tensor<f32>
  %2 = tn.pad %0, %1, low = [1], high = [1], interior = [0] : tensor<258xf32>
  %3 = tn.neg %2 : tensor<258xf32>
  func.return %3 : tensor<258xf32>
}

// -----

// Neighbouring axes are joined where that is free.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage out(i: 4096)
func.func @main(%0: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %1 = tn.neg %0 : tensor<64x64xf32>
  func.return %1 : tensor<64x64xf32>
}

// -----

// Short rows are joined at the price of a remainder.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage out(i: 12288)
// CHECK: i mod 3
func.func @main(%0: tensor<4096x3xf32>, %1: tensor<3xf32>) -> tensor<4096x3xf32> {
  %2 = tn.broadcast %1, axes = [1] : tensor<4096x3xf32>
  %3 = tn.mul %0, %2 : tensor<4096x3xf32>
  func.return %3 : tensor<4096x3xf32>
}

// -----

// Where an index has grown large, a stage starts afresh.
// CHECK-LABEL: builtin.module
// CHECK-COUNT-2: kern.stage
func.func @main(%0: tensor<60xf32>) -> tensor<60xf32> {
  %1 = tn.flip %0, axes = [0] : tensor<60xf32>
  %2 = tn.reshape %1 : tensor<4x15xf32>
  %3 = tn.permute %2, order = [1, 0] : tensor<15x4xf32>
  %4 = tn.reshape %3 : tensor<60xf32>
  %5 = tn.reshape %4 : tensor<6x10xf32>
  %6 = tn.permute %5, order = [1, 0] : tensor<10x6xf32>
  %7 = tn.reshape %6 : tensor<60xf32>
  %8 = tn.flip %7, axes = [0] : tensor<60xf32>
  %9 = tn.reshape %8 : tensor<4x15xf32>
  %10 = tn.permute %9, order = [1, 0] : tensor<15x4xf32>
  %11 = tn.reshape %10 : tensor<60xf32>
  %12 = tn.reshape %11 : tensor<6x10xf32>
  %13 = tn.permute %12, order = [1, 0] : tensor<10x6xf32>
  %14 = tn.reshape %13 : tensor<60xf32>
  %15 = tn.flip %14, axes = [0] : tensor<60xf32>
  %16 = tn.reshape %15 : tensor<4x15xf32>
  %17 = tn.permute %16, order = [1, 0] : tensor<15x4xf32>
  %18 = tn.reshape %17 : tensor<60xf32>
  %19 = tn.reshape %18 : tensor<6x10xf32>
  %20 = tn.permute %19, order = [1, 0] : tensor<10x6xf32>
  %21 = tn.reshape %20 : tensor<60xf32>
  %22 = tn.flip %21, axes = [0] : tensor<60xf32>
  %23 = tn.reshape %22 : tensor<4x15xf32>
  %24 = tn.permute %23, order = [1, 0] : tensor<15x4xf32>
  %25 = tn.reshape %24 : tensor<60xf32>
  %26 = tn.reshape %25 : tensor<6x10xf32>
  %27 = tn.permute %26, order = [1, 0] : tensor<10x6xf32>
  %28 = tn.reshape %27 : tensor<60xf32>
  func.return %28 : tensor<60xf32>
}

// -----

// Inlined, this sum would make a gather of every read. So the ops are cut again, with a search for each.
// CHECK-LABEL: builtin.module
// CHECK: kern.stage out(i: 7400)
func.func @main(%0: tensor<200x37xf32>, %1: tensor<8xf32>) -> tensor<198x3x33xf32> {
  %2 = tn.broadcast %1, axes = [1] : tensor<1000x8xf32>
  %3 = tn.reshape %2 : tensor<8000xf32>
  %4 = tn.slice %3, start = [0], stop = [7400], step = [1] : tensor<7400xf32>
  %5 = tn.reshape %4 : tensor<200x37xf32>
  %6 = tn.add %0, %5 : tensor<200x37xf32>
  %7 = tn.broadcast %6, axes = [0, 2] : tensor<200x3x37xf32>
  %8 = tn.windows %7, size = [2, 1, 3], stride = [1, 1, 1], dilation = [2, 1, 2] : tensor<198x3x33x2x1x3xf32>
  %9 = tn.reduce max %8, axes = [3, 4, 5] : tensor<198x3x33xf32>
  func.return %9 : tensor<198x3x33xf32>
}

// -----

// Where there is little to gain they stay apart too, though the activation alone could join the second.
// CHECK-LABEL: builtin.module
// CHECK: kern.kernel
// CHECK: uop.tanh
// CHECK: kern.kernel
// CHECK-NOT: uop.tanh
func.func @main(%0: tensor<1536x768xf32>, %1: tensor<768x512xf32>, %2: tensor<512x64xf32>) -> tensor<1536x64xf32> {
  %3 = tn.dot %0, %1, lhs_contract = [1], rhs_contract = [0] : tensor<1536x512xf32>
  %4 = tn.tanh %3 : tensor<1536x512xf32>
  %5 = tn.dot %4, %2, lhs_contract = [1], rhs_contract = [0] : tensor<1536x64xf32>
  func.return %5 : tensor<1536x64xf32>
}
