; What the runtime needs of an x86 core.

define internal void @relax() nounwind {
  call void @llvm.x86.sse2.pause()
  ret void
}

; Sets the floating-point mode and returns the old one. A mode is how MXCSR's controls differ from their default.
define i64 @irkit.exchange_mode(i64 %wanted) nounwind {
entry:
  %slot = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %slot)
  %register = load i32, ptr %slot
  %controls = and i32 %register, u0xFFC0
  %difference = xor i32 %controls, u0x1F80
  %old = zext i32 %difference to i64
  %same = icmp eq i64 %old, %wanted
  br i1 %same, label %done, label %change
change:
  %bits = trunc i64 %wanted to i32
  %default = xor i32 %register, %difference
  %new = xor i32 %default, %bits
  store i32 %new, ptr %slot
  call void @llvm.x86.sse.ldmxcsr(ptr %slot)
  br label %done
done:
  ret i64 %old
}
