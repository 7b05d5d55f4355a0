// RUN: irkit-opt %s --split-input-file -p 'set-target{device=gpu},lower-serial' | FileCheck %s

// A long scan takes the totals of its tiles, scans them, and scans each tile.
// CHECK:       uop.kernel @totals({{.*}}) groups [511] local [256]
// CHECK:       uop.kernel @scan_1({{.*}}) groups [512] local [256]
// CHECK-LABEL: func.func @long_scan
// CHECK-NEXT:    %[[TOTALS:.*]] = kern.call @totals(%x) : tensor<1x511x1xf32>
// CHECK-NEXT:    %[[BEFORE:.*]] = kern.call @scan(%[[TOTALS]])
// CHECK-NEXT:    kern.call @scan_1(%x, %[[BEFORE]])
func.func @long_scan(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %0 = tn.scan add %x, axis = 0 : tensor<1048576xf32>
  func.return %0 : tensor<1048576xf32>
}

// -----

// Every merge launches the same kernels. An integer that is its own key needs no position.
// CHECK-LABEL: func.func @long_sort
// CHECK-NEXT:    kern.call @sort(%x) : tensor<1x16000xi32>
// CHECK:         kern.call @exchange(
// CHECK-NEXT:    kern.call @merge(
// CHECK:         kern.call @exchange(
// CHECK-NEXT:    kern.call @merge(
// CHECK:         kern.call @exchange(
// CHECK-NEXT:    kern.call @merge_1({{.*}}) : tensor<16000xi32>
func.func @long_sort(%x: tensor<16000xi32>) -> tensor<16000xi32> {
  %0 = tn.sort %x, axis = 0 : tensor<16000xi32> (%a: tensor<i32>, %b: tensor<i32>) {
    %1 = tn.lt %a, %b : tensor<i1>
    tn.yield %1
  }
  func.return %0 : tensor<16000xi32>
}

// -----

// Only the first of each run go on.
// CHECK-LABEL: func.func @first_few
// CHECK-NEXT:    kern.call @sort(%x) : tensor<1x65536xi32>
// CHECK-NEXT:    kern.call @sort_1({{.*}}) : tensor<1x256xi32>
// CHECK-NEXT:    kern.call @sort_2({{.*}}) : tensor<8xi32>
func.func @first_few(%x: tensor<1048576xi32>) -> tensor<8xi32> {
  %0 = tn.sort %x, axis = 0, keep = 8 : tensor<8xi32> (%a: tensor<i32>, %b: tensor<i32>) {
    %1 = tn.gt %a, %b : tensor<i1>
    tn.yield %1
  }
  func.return %0 : tensor<8xi32>
}

// -----

// The columns of a row share one sort, and blocks of a sum are added up first.
// CHECK-LABEL: func.func @add_rows
// CHECK-NEXT:    kern.call @sort(%at) : tensor<1x640xi32>, tensor<1x640xi32>
// CHECK-NEXT:    kern.call @totals({{.*}}) : tensor<1x20x64xf32>
// CHECK-NEXT:    kern.call @scatter(%x,
func.func @add_rows(%x: tensor<9x64xf32>, %rows: tensor<640x64xf32>, %at: tensor<640x1xi32>) -> tensor<9x64xf32> {
  %0 = tn.scatter %x, %rows, %at, axes = [0], along = [-1, 1] : tensor<9x64xf32> (%a: tensor<f32>, %b: tensor<f32>) {
    %1 = tn.add %a, %b : tensor<f32>
    tn.yield %1
  }
  func.return %0 : tensor<9x64xf32>
}

// -----

// CHECK:       uop.kernel @scatter({{.*}}) groups [4096] local [256]
// CHECK-LABEL: func.func @unique
// CHECK-NEXT:    kern.call @scatter(%x, %new, %at)
func.func @unique(%x: tensor<2000000xf32>, %new: tensor<1048576xf32>, %at: tensor<1048576xi32>) -> tensor<2000000xf32> {
  %0 = tn.scatter %x, %new, %at, axes = [0], along = [-1], unique = 1 : tensor<2000000xf32>
  func.return %0 : tensor<2000000xf32>
}
