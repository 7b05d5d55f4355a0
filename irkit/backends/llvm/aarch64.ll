; What the runtime needs of an ARM64 core.

define internal void @relax() nounwind {
  call void @llvm.aarch64.isb(i32 15)
  ret void
}

; Sets the floating-point mode and returns the old one. A mode is a value of FPCR.
define i64 @irkit.exchange_mode(i64 %wanted) nounwind {
entry:
  %old = call i64 @llvm.aarch64.get.fpcr()
  %same = icmp eq i64 %old, %wanted
  br i1 %same, label %done, label %change
change:
  call void @llvm.aarch64.set.fpcr(i64 %wanted)
  br label %done
done:
  ret i64 %old
}
