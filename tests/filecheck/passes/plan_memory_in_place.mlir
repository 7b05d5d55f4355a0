// RUN: irkit-opt %s --plan-memory | FileCheck %s

uop.kernel @update(%x: memref<16xf32>) {
}
uop.kernel @read(%x: memref<16xf32>, %out: memref<f32>) {
}

// The small starting value is copied last, next to the loop.
// CHECK-LABEL: uop.program @in_a_loop
// CHECK:         uop.copy %x, %result
// CHECK-NEXT:    uop.copy %c,
// CHECK-NEXT:    uop.while
// CHECK-NOT:       uop.copy
// CHECK:           uop.launch @update(%result)
// CHECK-NOT:     uop.copy
func.func @in_a_loop(%x: tensor<16xf32>, %c: tensor<i1>) -> tensor<16xf32> {
  %0, %1 = tn.while (%going = %c, %state = %x) {
    tn.yield %going
  } do (%going: tensor<i1>, %state: tensor<16xf32>) {
    %2 = kern.call @update(%state) : tensor<16xf32>
    tn.yield %going, %2
  }
  func.return %1 : tensor<16xf32>
}

// CHECK-LABEL: uop.program @in_one_arm
// CHECK:         uop.copy %x, %result
// CHECK-NOT:     uop.copy
// CHECK:         uop.if
// CHECK-NEXT:      uop.launch @update(%result)
// CHECK-NEXT:    }
// CHECK-NEXT:  }
func.func @in_one_arm(%x: tensor<16xf32>, %which: tensor<i32>) -> tensor<16xf32> {
  %0 = kern.call @update(%x) : tensor<16xf32>
  %1 = tn.case %which : tensor<16xf32> () {
    %2 = kern.call @update(%0) : tensor<16xf32>
    tn.yield %2
  } () {
    tn.yield %0
  }
  func.return %1 : tensor<16xf32>
}

// CHECK-LABEL: uop.program @read_first
// CHECK-NEXT:    uop.copy %x, %result
// CHECK-NEXT:    uop.launch @update(%result)
// CHECK-NEXT:    uop.launch @read(%result,
// CHECK-NEXT:    uop.launch @update(%result)
func.func @read_first(%x: tensor<16xf32>) -> (tensor<16xf32>, tensor<f32>) {
  %0 = kern.call @update(%x) : tensor<16xf32>
  %1 = kern.call @update(%0) : tensor<16xf32>
  %2 = kern.call @read(%0) : tensor<f32>
  func.return %1, %2 : tensor<16xf32>, tensor<f32>
}

// CHECK-LABEL: uop.program @donated
// CHECK-NEXT:    uop.launch @update(%x)
// CHECK-NEXT:  }
func.func @donated(%x: tensor<16xf32>) -> tensor<16xf32> attributes {irkit.donated = #irkit.ints<[0]>} {
  %0 = kern.call @update(%x) : tensor<16xf32>
  func.return %0 : tensor<16xf32>
}

uop.kernel @step(%x: memref<4096xf32>, %out: memref<4096xf32>) {
}
uop.kernel @leap(%x: memref<4096xf32>, %y: memref<4096xf32>, %out: memref<4096xf32>) {
}

// CHECK-LABEL: uop.program @trading_places
// CHECK:         } do () {
// CHECK-NEXT:      uop.launch @step(%result, [[OTHER:%[0-9]+]])
// CHECK:           uop.if
// CHECK-NEXT:        uop.launch @step([[OTHER]], %result)
// CHECK-NEXT:      } else {
// CHECK-NEXT:        uop.copy [[OTHER]], %result
// CHECK-NOT:     uop.copy
func.func @trading_places(%x: tensor<4096xf32>, %c: tensor<i1>) -> tensor<4096xf32> {
  %0 = tn.while (%state = %x) {
    tn.yield %c
  } do (%state: tensor<4096xf32>) {
    %1 = kern.call @step(%state) : tensor<4096xf32>
    tn.yield %1
  }
  func.return %0 : tensor<4096xf32>
}

// CHECK-LABEL: uop.program @three_places
// CHECK:         } do () {
// CHECK-NEXT:      uop.launch @leap([[A:%[a-z0-9]+]], [[B:%[a-z0-9]+]], [[C:%[a-z0-9]+]])
// CHECK-NOT:       uop.copy
// CHECK:             uop.launch @leap([[B]], [[C]], [[A]])
// CHECK-NOT:         uop.copy
// CHECK:               uop.launch @leap([[C]], [[A]], [[B]])
// CHECK-NEXT:        } else {
func.func @three_places(%x: tensor<4096xf32>, %c: tensor<i1>) -> tensor<4096xf32> {
  %0, %1 = tn.while (%before = %x, %now = %x) {
    tn.yield %c
  } do (%before: tensor<4096xf32>, %now: tensor<4096xf32>) {
    %2 = kern.call @leap(%before, %now) : tensor<4096xf32>
    tn.yield %now, %2
  }
  func.return %1 : tensor<4096xf32>
}
