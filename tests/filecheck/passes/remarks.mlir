// RUN: irkit-opt %s -p 'set-target{cpu=avx2},fuse,schedule' --remarks --verify-diagnostics

func.func @main(%x: tensor<256x256xf32>, %w: tensor<256x1024xf32>) -> tensor<1024xf32> {
  // expected-remark @below {{a kernel ends at this 'tn.dot', since 'tn.scan' needs it in memory}}
  // expected-remark-re @below {{@dot: {{[0-9]+}} tasks for 2 threads{{.*}} share loads in registers; 'tile{{.}}' takes}}
  %0 = tn.dot %x, %w, lhs_contract = [1], rhs_contract = [0] : tensor<256x1024xf32>
  %1 = tn.scan add %0, axis = 0 : tensor<256x1024xf32>
  // expected-remark @below {{cycles apart and}}
  // expected-remark @below {{accumulators hide the latency}}
  %2 = tn.reduce max %1, axes = [1] : tensor<256xf32>
  %3 = tn.reduce add %2, axes = [0] : tensor<f32>
  // expected-remark @below {{since it is a result}}
  // expected-remark @below {{one task}}
  %4 = tn.broadcast %3, axes = [] : tensor<1024xf32>
  func.return %4 : tensor<1024xf32>
}
