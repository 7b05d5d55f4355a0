// RUN: irkit-opt %s --canonicalize | FileCheck %s
// RUN: irkit-opt %s -p 'set-target{cpu=avx2},lower-to-uop' --remarks 2>&1 | FileCheck %s --check-prefix=WAY

// WAY:         this sort is done by a heap
// CHECK-LABEL: @top_k
// CHECK-NEXT:    %{{.*}}, %[[AT:.*]] = tn.sort %x, axis = 0, keep = 3 : tensor<3xi32>, tensor<3xi64>
// CHECK:         func.return %[[AT]]
func.func @top_k(%x: tensor<1000xi32>) -> tensor<3xi64> {
  %0 = tn.iota axis = 0 : tensor<1000xi64>
  %1, %2 = tn.sort %x, %0, axis = 0 : tensor<1000xi32>, tensor<1000xi64> (%a: tensor<i32>, %i: tensor<i64>, %b: tensor<i32>, %j: tensor<i64>) {
    %3 = tn.gt %a, %b : tensor<i1>
    tn.yield %3
  }
  %3 = tn.slice %2, start = [0], stop = [3], step = [1] : tensor<3xi64>
  func.return %3 : tensor<3xi64>
}

// WAY:         this sort is done by a network
// CHECK-LABEL: @the_last_of_each_row
// CHECK-NEXT:    tn.flip %x, axes = [1]
// CHECK-NEXT:    tn.sort %{{.*}}, axis = 1, keep = 2 : tensor<99x2xi32> (%[[A:.*]]: tensor<i32>, %[[B:.*]]: tensor<i32>)
// CHECK-NEXT:      tn.lt %[[B]], %[[A]]
// CHECK:         tn.flip
func.func @the_last_of_each_row(%x: tensor<99x16xi32>) -> tensor<99x2xi32> {
  %0 = tn.sort %x, axis = 1 : tensor<99x16xi32> (%a: tensor<i32>, %b: tensor<i32>) {
    %1 = tn.lt %a, %b : tensor<i1>
    tn.yield %1
  }
  %1 = tn.slice %0, start = [0, 14], stop = [99, 16], step = [1, 1] : tensor<99x2xi32>
  func.return %1 : tensor<99x2xi32>
}
