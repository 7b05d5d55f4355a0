// RUN: irkit-opt %s -p 'set-target{default=gpu},set-target{default=avx2}' | irkit-opt | FileCheck %s
// RUN: not irkit-opt %s --set-target=device=gpus 2>&1 | FileCheck %s --check-prefix=TYPO
// RUN: not irkit-opt %s -p 'set-target{cpu=avx2 device=gpu}' 2>&1 | FileCheck %s --check-prefix=BOTH

// CHECK: triple = "spir64-unknown-unknown", {{.*}} group_size = 256, local_bytes = 31744, argument_bytes = 1024, issue = 64, {{.*}}>
// TYPO: error: unknown device 'gpus'; did you mean 'gpu'?
// BOTH: error: give 'cpu' or 'device', not both
module {}
