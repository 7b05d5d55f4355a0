builtin.module {
  func.func @main(%x: tensor<2x5xf32>, %n: tensor<5xi32>) -> (tensor<2xf32>, tensor<5xi32>) {
    %0 = tn.reduce add %x, axes = [1] : tensor<2xf32>
    %1 = tn.sqrt %0 : tensor<2xf32>
    %2 = tn.shl %n, %n : tensor<5xi32>
    %3 = tn.div %2, %n : tensor<5xi32>
    func.return %1, %3 : tensor<2xf32>, tensor<5xi32>
  }
}
