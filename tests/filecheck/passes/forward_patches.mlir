// RUN: irkit-opt %s -p 'set-target{cpu=avx2},lower-to-uop' | FileCheck %s

// CHECK-LABEL: uop.program @from_another
// CHECK:         uop.launch @exp(%y, %result)
// CHECK-NEXT:    uop.launch @{{.*}}(%x, %result)
// CHECK-NEXT:  }
func.func @from_another(%x: tensor<20x100xf32>, %y: tensor<20x100xf32>) -> tensor<20x100xf32> {
  %one = tn.constant 1 : tensor<i32>
  %base = tn.exp %y : tensor<20x100xf32>
  %0 = tn.slice %x, start = [0, 0], stop = [18, 98], step = [1, 1] : tensor<18x98xf32>
  %1 = tn.neg %0 : tensor<18x98xf32>
  %2 = tn.scatter %base, %1, %one, %one, axes = [0, 1], along = [0, 1] : tensor<20x100xf32>
  func.return %2 : tensor<20x100xf32>
}

// CHECK-LABEL: uop.program @from_the_same_elements
// CHECK:         uop.launch @exp(%x, %result)
// CHECK-NEXT:    uop.launch @{{.*}}(%result)
// CHECK-NEXT:  }
func.func @from_the_same_elements(%x: tensor<20x100xf32>) -> tensor<20x100xf32> {
  %one = tn.constant 1 : tensor<i32>
  %y = tn.exp %x : tensor<20x100xf32>
  %0 = tn.slice %y, start = [1, 1], stop = [19, 99], step = [1, 1] : tensor<18x98xf32>
  %1 = tn.neg %0 : tensor<18x98xf32>
  %2 = tn.scatter %y, %1, %one, %one, axes = [0, 1], along = [0, 1] : tensor<20x100xf32>
  func.return %2 : tensor<20x100xf32>
}

// CHECK-LABEL: uop.program @from_their_neighbours
// CHECK:         uop.launch @scatter
func.func @from_their_neighbours(%x: tensor<20x100xf32>) -> tensor<20x100xf32> {
  %one = tn.constant 1 : tensor<i32>
  %y = tn.exp %x : tensor<20x100xf32>
  %0 = tn.slice %y, start = [0, 1], stop = [18, 99], step = [1, 1] : tensor<18x98xf32>
  %1 = tn.neg %0 : tensor<18x98xf32>
  %2 = tn.scatter %y, %1, %one, %one, axes = [0, 1], along = [0, 1] : tensor<20x100xf32>
  func.return %2 : tensor<20x100xf32>
}

// The last task is shorter than the others, and ends in a part of a vector.
// CHECK-LABEL: uop.program @in_uneven_tasks
// CHECK:         uop.launch @exp{{.*}}(%x, %result)
// CHECK-NEXT:    uop.launch @{{.*}}(%result)
// CHECK-NEXT:  }
func.func @in_uneven_tasks(%x: tensor<200x220xf64>) -> tensor<200x220xf64> {
  %one = tn.constant 1 : tensor<i32>
  %y = tn.exp %x : tensor<200x220xf64>
  %0 = tn.slice %y, start = [1, 0], stop = [200, 220], step = [1, 1] : tensor<199x220xf64>
  %1 = tn.neg %0 : tensor<199x220xf64>
  %2 = tn.scatter %y, %1, %one, axes = [0], along = [0, 1] : tensor<200x220xf64>
  func.return %2 : tensor<200x220xf64>
}
