builtin.module attributes {irkit.target = #irkit.target<triple = "spir64-unknown-unknown", features = "fp64 exact-division images", vector_bits = 128, registers = 128, l1 = 32768, l2 = 65536, threads = 32, group_size = 256, local_bytes = 32768, argument_bytes = 1024>} {
  kern.kernel @sum(%in: tensor<2x5xf32>) {
    %sum = kern.stage sum(i: 2) reduce add(k: 5) {
      %0 = kern.read %in[i, k]
      kern.yield %0
    }
    %out = kern.stage out(i: 2) {
      %1 = kern.read %sum[i]
      %2 = uop.sqrt %1 : f32
      kern.yield %2
    }
    kern.yield %out
  } schedule {
    out: loops [i by 2, i item]
    sum: in registers, loops [k unroll]
  }
  kern.kernel @div(%in: tensor<5xi32>) {
    %out = kern.stage out(i: 5) {
      %0 = kern.read %in[i]
      %1 = uop.shl %0, %0 : i32
      %2 = uop.div %1, %0 : i32
      kern.yield %2
    }
    kern.yield %out
  } schedule {
    out: loops [i by 5, i item]
  }
  func.func @main(%x: tensor<2x5xf32>, %n: tensor<5xi32>) -> (tensor<2xf32>, tensor<5xi32>) {
    %0 = kern.call @sum(%x) : tensor<2xf32>
    %1 = kern.call @div(%n) : tensor<5xi32>
    func.return %0, %1 : tensor<2xf32>, tensor<5xi32>
  }
}
