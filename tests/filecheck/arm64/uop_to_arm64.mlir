// RUN: irkit-opt %s -p 'set-target{cpu=neon},unroll,uop-to-arm64' --split-input-file --verify-diagnostics | FileCheck %s
// RUN: not irkit-opt %s -p 'set-target{cpu=avx2},uop-to-arm64' 2>&1 | FileCheck %s --check-prefix=X86

// X86: error: the module is for x86_64; begin with 'set-target{cpu=neon}'

// The loop is unrolled by four, counts down, and has a pointer in place of its index.
// CHECK-LABEL: arm64.func @irkit_product
// CHECK:       ^{{.*}}(%[[LEFT:.*]]: !arm64.x, %[[SUM:.*]]: !arm64.v, %[[P:.*]]: !arm64.x):
// CHECK-NEXT:  %[[X:.*]] = arm64.ldr.q %[[P]], 0 in 0
// CHECK-NEXT:  arm64.fmla.4s.lane %[[SUM]], %[[X]], %{{.*}}, 0
// CHECK:       arm64.ldr.q %[[P]], 48 in 0
// CHECK:       arm64.add.x.imm %[[P]], 64
// CHECK-NEXT:  arm64.subs.x.imm %[[LEFT]], 1
uop.kernel @product(%x: memref<4096xf32>, %k: f32) {
  %c0 = uop.constant 0 : index
  %end = uop.constant 4096 : index
  %zero = uop.constant 0.0 : vector<4xf32>
  %ks = uop.splat %k : vector<4xf32>
  %total = uop.for %i = %c0 to %end step 4 carry(%sum = %zero) {
    %0 = uop.load %x[%i] : vector<4xf32>
    %1 = uop.fma %ks, %0, %sum : vector<4xf32>
    uop.yield %1
  }
  uop.store %total, %x[%c0]
}

// CHECK-LABEL: arm64.func @irkit_scalars
// CHECK:       arm64.ldrsh.w.scaled
// CHECK-NEXT:  arm64.sub.w.imm %{{.*}}, 5
// CHECK-NEXT:  arm64.sxth.w
// CHECK:       arm64.fcmp.s
// CHECK-NEXT:  arm64.cset.w %{{.*}}, mi
// CHECK-NEXT:  arm64.strh.w.if
uop.kernel @scalars(%x: memref<64xi16>, %i: index, %a: f32, %b: f32) {
  %c0 = uop.constant 0 : index
  %0 = uop.load %x[%i] : i16
  %five = uop.constant -5 : i16
  %1 = uop.add %0, %five : i16
  %less = uop.lt %a, %b : i1
  uop.store %1, %x[%c0] if %less
}

// Three lanes are eight bytes and four.
// CHECK-LABEL: arm64.func @irkit_odd
// CHECK:       arm64.ldr.d
// CHECK:       arm64.ld1.s %{{.*}}, 2
// CHECK:       arm64.ushr.4s %{{.*}}, 3
uop.kernel @odd(%x: memref<3xui32>) {
  %c0 = uop.constant 0 : index
  %three = uop.constant 3 : vector<3xui32>
  %0 = uop.load %x[%c0] : vector<3xui32>
  %1 = uop.shr %0, %three : vector<3xui32>
  uop.store %1, %x[%c0]
}

// -----

uop.kernel @unexpanded(%x: f32) {
  // expected-error @below {{the target has no 'uop.exp' for f32; run 'expand-math' first}}
  %0 = uop.exp %x : f32
}

// -----

uop.kernel @half(%x: f16) {
  %0 = uop.splat %x : vector<4xf16>
  // expected-error @below {{the target cannot reduce f16; cast it to f32}}
  %1 = uop.reduce add %0 : f16
}
