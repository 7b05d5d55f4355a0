builtin.module attributes {irkit.target = #irkit.target<triple = "x86_64-unknown-linux-gnu", features = "", vector_bits = 128, registers = 16, l1 = 32768, l2 = 262144, threads = 2>} {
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
    out: loops [i by 2, i unroll]
    sum: in registers, loops [k]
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
    out: loops [i by 8, i vector]
  }
  func.func @main(%x: tensor<2x5xf32>, %n: tensor<5xi32>) -> (tensor<2xf32>, tensor<5xi32>) {
    %0 = kern.call @sum(%x) : tensor<2xf32>
    %1 = kern.call @div(%n) : tensor<5xi32>
    func.return %0, %1 : tensor<2xf32>, tensor<5xi32>
  }
}
