// RUN: irkit-opt %s -p 'set-target{device=sm_90},lower-to-kern,schedule' | FileCheck %s

// A product of halves gets the tensor cores' layout. Its operands have no rolled loop that turns more than once.
// CHECK: out: loops [{{.*}}, j by 16 unroll, j by 4 item, j unroll]
// CHECK-NEXT: k matrix]
// CHECK: unroll, {{[ik]}} item
func.func @main(%x: tensor<2048x512xf16>, %w: tensor<512x2048xf16>) -> tensor<2048x2048xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2048x512xf16>, tensor<512x2048xf16>) -> tensor<2048x2048xf32>
  func.return %0 : tensor<2048x2048xf32>
}
