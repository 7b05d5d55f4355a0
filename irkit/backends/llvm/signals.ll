; Lets Ctrl-C stop a program. At the first launch in each second of the clock, the calling thread takes the GIL and runs
; Python's signal handlers. If one raises, it jumps out of the program, which holds nothing between launches.

%Call = type { [64 x i64], ptr, i64 } ; room for any platform's jmp_buf, the thread's state, the second of the last look

@key = internal global ptr null ; under which each thread keeps its call

declare ptr @PyThread_tss_alloc()
declare i32 @PyThread_tss_create(ptr)
declare ptr @PyThread_tss_get(ptr)
declare i32 @PyThread_tss_set(ptr, ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i64 @time(ptr)

define void @irkit.start() nounwind {
  %key = call ptr @PyThread_tss_alloc()
  call i32 @PyThread_tss_create(ptr %key)
  store ptr %key, ptr @key
  ret void
}

; Runs the program without the GIL, in the default floating-point mode. If it returns false, an exception is set.
define internal i1 @run(ptr %program, ptr %buffers, ptr %arena) nounwind {
entry:
  %call = alloca %Call, align 16
  %mode = call i64 @irkit.exchange_mode(i64 0)
  %jumped = call i32 @_setjmp(ptr %call) returns_twice
  %fresh = icmp eq i32 %jumped, 0
  br i1 %fresh, label %start, label %end
start:
  %thread = call ptr @let_go(ptr %call)
  call void %program(ptr %buffers, ptr %arena)
  call void @PyEval_RestoreThread(ptr %thread)
  br label %end
end:
  %modified = icmp ne i64 %mode, 0
  br i1 %modified, label %restore, label %done
restore:
  call i64 @irkit.exchange_mode(i64 %mode)
  br label %done
done:
  ret i1 %fresh
}

; Done again after the handlers have run, since one of them may have called a program too.
define internal ptr @let_go(ptr %call) nounwind {
  %key = load ptr, ptr @key
  call i32 @PyThread_tss_set(ptr %key, ptr %call)
  %thread = call ptr @PyEval_SaveThread()
  %thread_field = getelementptr %Call, ptr %call, i32 0, i32 1
  store ptr %thread, ptr %thread_field
  %now = call i64 @time(ptr null)
  %second_field = getelementptr %Call, ptr %call, i32 0, i32 2
  store i64 %now, ptr %second_field
  ret ptr %thread
}

define void @irkit.look_and_launch(ptr %kernel, ptr %arguments, i64 %groups, ptr %scratch, i64 %stride, i64 %threads) nounwind {
entry:
  %key = load ptr, ptr @key
  %call = call ptr @PyThread_tss_get(ptr %key)
  %second_field = getelementptr %Call, ptr %call, i32 0, i32 2
  %then = load i64, ptr %second_field
  %now = call i64 @time(ptr null)
  %recently = icmp eq i64 %now, %then
  br i1 %recently, label %launch, label %look
look:
  %thread_field = getelementptr %Call, ptr %call, i32 0, i32 1
  %thread = load ptr, ptr %thread_field
  call void @PyEval_RestoreThread(ptr %thread)
  %status = call i32 @PyErr_CheckSignals()
  %raised = icmp ne i32 %status, 0
  br i1 %raised, label %stop, label %go_on
stop:
  call void @_longjmp(ptr %call, i32 1)
  unreachable
go_on:
  call ptr @let_go(ptr %call)
  br label %launch
launch:
  tail call void @share_out(ptr %kernel, ptr %arguments, i64 %groups, ptr %scratch, i64 %stride, i64 %threads)
  ret void
}
