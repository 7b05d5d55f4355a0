builtin.module attributes {irkit.target = #irkit.target<triple = "amdgcn-amd-amdhsa", features = "fp64 exact-division wmma", vector_bits = 128, registers = 256, l1 = 32768, l2 = 65536, threads = 48, group_size = 256, local_bytes = 65536>} {
  rdna3.kernel @sum(%in: memref<2x5xf32>, %out: memref<2xf32>) local [2] attributes {flops = 12 : i64, bytes = 48 : i64} {
    rdna3.body "sum.body"
  }
  rdna3.func @sum.body(%0: !rdna3.s2, %1: !rdna3.s, %2: !rdna3.s, %3: !rdna3.s, %4: !rdna3.v) {
    %in = rdna3.s_load_b64 %0, null : !rdna3.s2
    %out = rdna3.s_load_b64 %0, null offset 8 : !rdna3.s2
    %5 = rdna3.v_mul_lo_u32 20, %4 : !rdna3.v
    %6 = rdna3.global_load_b32 %5, %in : !rdna3.v
    %7 = rdna3.v_add_f32 0, %6 : !rdna3.v
    %8 = rdna3.global_load_b32 %5, %in offset 4 : !rdna3.v
    %9 = rdna3.v_add_f32 %8, %7 : !rdna3.v
    %10 = rdna3.global_load_b32 %5, %in offset 8 : !rdna3.v
    %11 = rdna3.v_add_f32 %10, %9 : !rdna3.v
    %12 = rdna3.global_load_b32 %5, %in offset 12 : !rdna3.v
    %13 = rdna3.v_add_f32 %12, %11 : !rdna3.v
    %14 = rdna3.global_load_b32 %5, %in offset 16 : !rdna3.v
    %15 = rdna3.v_add_f32 %14, %13 : !rdna3.v
    %16 = rdna3.v_cmp_lt_f32 %15, 0xf800000 : !rdna3.s
    %17 = rdna3.v_cndmask_b32 0, 32, %16 : !rdna3.v
    %18 = rdna3.v_ldexp_f32 %15, %17 : !rdna3.v
    %19 = rdna3.v_sqrt_f32 %18 : !rdna3.v
    %20 = rdna3.v_sub_nc_u32 %19, 1 : !rdna3.v
    %21 = rdna3.v_add_nc_u32 1, %19 : !rdna3.v
    %22 = rdna3.v_fma_f32 -%20, %19, %18 : !rdna3.v
    %23 = rdna3.v_cmp_le_f32 %22, 0 : !rdna3.s
    %24 = rdna3.v_cndmask_b32 %19, %20, %23 : !rdna3.v
    %25 = rdna3.v_fma_f32 -%21, %19, %18 : !rdna3.v
    %26 = rdna3.v_cmp_gt_f32 %25, 0 : !rdna3.s
    %27 = rdna3.v_cndmask_b32 %24, %21, %26 : !rdna3.v
    %28 = rdna3.v_cndmask_b32 0, 0xfffffff0, %16 : !rdna3.v
    %29 = rdna3.v_ldexp_f32 %27, %28 : !rdna3.v
    %30 = rdna3.v_cmp_class_f32 %18, 0x260 : !rdna3.s
    %31 = rdna3.v_cndmask_b32 %29, %18, %30 : !rdna3.v
    %32 = rdna3.v_lshlrev_b32 2, %4 : !rdna3.v
    rdna3.global_store_b32 %32, %31, %out
    rdna3.end
  }
  rdna3.kernel @div(%in: memref<5xi32>, %out: memref<5xi32>) local [5] attributes {flops = 0 : i64, bytes = 40 : i64} {
    rdna3.body "div.body"
  }
  rdna3.func @div.body(%0: !rdna3.s2, %1: !rdna3.s, %2: !rdna3.s, %3: !rdna3.s, %4: !rdna3.v) {
    %in = rdna3.s_load_b64 %0, null : !rdna3.s2
    %out = rdna3.s_load_b64 %0, null offset 8 : !rdna3.s2
    %5 = rdna3.v_lshlrev_b32 2, %4 : !rdna3.v
    %6 = rdna3.global_load_b32 %5, %in : !rdna3.v
    %7 = rdna3.v_cmp_lt_u32 %6, 32 : !rdna3.s
    %8 = rdna3.v_lshlrev_b32 %6, %6 : !rdna3.v
    %9 = rdna3.v_cndmask_b32 0, %8, %7 : !rdna3.v
    %10 = rdna3.v_ashrrev_i32 31, %9 : !rdna3.v
    %11 = rdna3.v_ashrrev_i32 31, %6 : !rdna3.v
    %12 = rdna3.v_xor_b32 %9, %10 : !rdna3.v
    %13 = rdna3.v_sub_nc_u32 %12, %10 : !rdna3.v
    %14 = rdna3.v_xor_b32 %6, %11 : !rdna3.v
    %15 = rdna3.v_sub_nc_u32 %14, %11 : !rdna3.v
    %16 = rdna3.v_cvt_f32_u32 %15 : !rdna3.v
    %17 = rdna3.v_rcp_iflag_f32 %16 : !rdna3.v
    %18 = rdna3.v_mul_f32 0x4f7ffffe, %17 : !rdna3.v
    %19 = rdna3.v_cvt_u32_f32 %18 : !rdna3.v
    %20 = rdna3.v_sub_nc_u32 0, %15 : !rdna3.v
    %21 = rdna3.v_mul_lo_u32 %20, %19 : !rdna3.v
    %22 = rdna3.v_mul_hi_u32 %19, %21 : !rdna3.v
    %23 = rdna3.v_add_nc_u32 %19, %22 : !rdna3.v
    %24 = rdna3.v_mul_hi_u32 %13, %23 : !rdna3.v
    %25 = rdna3.v_mul_lo_u32 %24, %15 : !rdna3.v
    %26 = rdna3.v_sub_nc_u32 %13, %25 : !rdna3.v
    %27 = rdna3.v_cmp_ge_u32 %26, %15 : !rdna3.s
    %28 = rdna3.v_add_nc_u32 1, %24 : !rdna3.v
    %29 = rdna3.v_cndmask_b32 %24, %28, %27 : !rdna3.v
    %30 = rdna3.v_mul_lo_u32 %29, %15 : !rdna3.v
    %31 = rdna3.v_sub_nc_u32 %13, %30 : !rdna3.v
    %32 = rdna3.v_cmp_ge_u32 %31, %15 : !rdna3.s
    %33 = rdna3.v_add_nc_u32 1, %29 : !rdna3.v
    %34 = rdna3.v_cndmask_b32 %29, %33, %32 : !rdna3.v
    %35 = rdna3.v_xor_b32 %10, %11 : !rdna3.v
    %36 = rdna3.v_xor_b32 %34, %35 : !rdna3.v
    %37 = rdna3.v_sub_nc_u32 %36, %35 : !rdna3.v
    %38 = rdna3.v_cmp_eq_u32 %6, 0 : !rdna3.s
    %39 = rdna3.v_cndmask_b32 %37, 0xffffffff, %38 : !rdna3.v
    rdna3.global_store_b32 %5, %39, %out
    rdna3.end
  }
  uop.program @main(%x: memref<2x5xf32>, %n: memref<5xi32>) -> (%result: memref<2xf32>, %result_1: memref<5xi32>) {
    uop.launch @sum(%x, %result)
    uop.launch @div(%n, %result_1)
  }
}
