; The thread pool.
;
; A launch gives each thread an equal, contiguous share of the groups, so that a thread meets the same data call
; after call. A thread that finishes its share takes groups from the others', so the caller never waits for a worker
; to wake. Workers spin briefly after a launch and then sleep. While one caller has the pool, any other runs alone.
; Kernels run in the default floating-point mode, which is 0, whatever the caller's is.

%Job = type { i64, ptr, ptr, i64, ptr, i64, i64 } ; state, kernel, arguments, groups, scratch, its stride, threads

; The state is the launch's number << 32 | whether workers may still join << 31 | how many are at work.
@job = internal global %Job zeroinitializer, align 128
@next = internal global [256 x [16 x i64]] zeroinitializer, align 128 ; each share's next group, a cache line apart
@taken = internal global i32 0, align 128
@workers = internal global i64 0
@sleepers = internal global i32 0, align 128
@mutex = internal global [16 x i64] zeroinitializer ; room for any platform's pthread_mutex_t
@wakeup = internal global [16 x i64] zeroinitializer
@attributes = internal global [16 x i64] zeroinitializer

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()

; Only the forking thread lives on in a child process.
define void @irkit.forget_workers() nounwind {
  store i64 0, ptr @job
  store i32 0, ptr @taken
  store i64 0, ptr @workers
  store i32 0, ptr @sleepers
  ret void
}

define internal void @work(i64 %me) nounwind {
entry:
  %job = load %Job, ptr @job
  %kernel = extractvalue %Job %job, 1
  %arguments = extractvalue %Job %job, 2
  %groups = extractvalue %Job %job, 3
  %all_scratch = extractvalue %Job %job, 4
  %stride = extractvalue %Job %job, 5
  %threads = extractvalue %Job %job, 6
  %offset = mul i64 %me, %stride
  %scratch = getelementptr i8, ptr %all_scratch, i64 %offset
  %wanted = icmp ult i64 %me, %threads
  br i1 %wanted, label %share, label %done
share:
  %owner = phi i64 [%me, %entry], [%neighbour, %exhausted]
  %after = add i64 %owner, 1
  %scaled = mul i64 %groups, %after
  %end = udiv i64 %scaled, %threads
  %counter = getelementptr [16 x i64], ptr @next, i64 %owner
  br label %look
look:
  %seen = load atomic i64, ptr %counter monotonic, align 8
  %some = icmp ult i64 %seen, %end
  br i1 %some, label %claim, label %exhausted
claim:
  %group = atomicrmw add ptr %counter, i64 1 monotonic
  %mine = icmp ult i64 %group, %end
  br i1 %mine, label %run, label %exhausted
run:
  call void %kernel(ptr %arguments, ptr %scratch, i64 %group)
  br label %look
exhausted:
  %wraps = icmp eq i64 %after, %threads
  %neighbour = select i1 %wraps, i64 0, i64 %after
  %round = icmp eq i64 %neighbour, %me
  br i1 %round, label %done, label %share
done:
  ret void
}

define internal ptr @worker(ptr %number) nounwind {
entry:
  %me = ptrtoint ptr %number to i64
  call i64 @irkit.exchange_mode(i64 0)
  br label %idle
idle:
  %last = phi i64 [0, %entry], [%last, %pause], [%last, %yield], [%last, %join], [%launch, %fresh], [%launch, %joined], [%last, %awake]
  %spins = phi i32 [0, %entry], [%more, %pause], [%more, %yield], [0, %join], [0, %fresh], [0, %joined], [0, %awake]
  %state = load atomic i64, ptr @job acquire, align 8
  %launch = lshr i64 %state, 32
  %stale = icmp eq i64 %launch, %last
  br i1 %stale, label %pause, label %fresh
fresh:
  %flags = trunc i64 %state to i32
  %open = icmp slt i32 %flags, 0
  br i1 %open, label %join, label %idle
join:
  %with_me = add i64 %state, 1
  %attempt = cmpxchg ptr @job, i64 %state, i64 %with_me acquire monotonic
  %in = extractvalue { i64, i1 } %attempt, 1
  br i1 %in, label %joined, label %idle
joined:
  call void @work(i64 %me)
  atomicrmw sub ptr @job, i64 1 release
  br label %idle
pause:
  call void @relax()
  %more = add i32 %spins, 1
  %since_yield = and i32 %more, 63
  %polite = icmp eq i32 %since_yield, 0
  br i1 %polite, label %yield, label %idle
yield: ; the caller may be waiting for this very core
  call i32 @sched_yield()
  %patient = icmp ult i32 %more, 16384
  br i1 %patient, label %idle, label %tired
tired:
  call i32 @pthread_mutex_lock(ptr @mutex)
  atomicrmw add ptr @sleepers, i32 1 seq_cst
  br label %check
check:
  %now = load atomic i64, ptr @job seq_cst, align 8
  %latest = lshr i64 %now, 32
  %nothing = icmp eq i64 %latest, %last
  br i1 %nothing, label %sleep, label %awake
sleep:
  call i32 @pthread_cond_wait(ptr @wakeup, ptr @mutex)
  br label %check
awake:
  atomicrmw sub ptr @sleepers, i32 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %idle
}

; If a thread cannot be made, the others do its share.
define internal void @hire(i64 %threads) nounwind {
entry:
  %handle = alloca i64
  %before = load i64, ptr @workers
  %first = icmp eq i64 %before, 0
  br i1 %first, label %prepare, label %count
prepare:
  call i32 @pthread_mutex_init(ptr @mutex, ptr null)
  call i32 @pthread_cond_init(ptr @wakeup, ptr null)
  call i32 @pthread_attr_init(ptr @attributes)
  call i32 @pthread_attr_setstacksize(ptr @attributes, i64 8388608) ; as a main thread's; macOS would give 512 KiB
  br label %count
count:
  %hired = phi i64 [%before, %entry], [0, %prepare], [%number, %create]
  %number = add i64 %hired, 1
  %short = icmp ult i64 %number, %threads
  br i1 %short, label %create, label %done
create:
  %argument = inttoptr i64 %number to ptr
  call i32 @pthread_create(ptr %handle, ptr @attributes, ptr @worker, ptr %argument)
  store i64 %number, ptr @workers
  br label %count
done:
  ret void
}

define internal void @share_out(ptr %kernel, ptr %arguments, i64 %groups, ptr %scratch, i64 %stride, i64 %threads) nounwind {
entry:
  %several = icmp ugt i64 %threads, 1
  br i1 %several, label %ask, label %alone
ask:
  %busy = atomicrmw xchg ptr @taken, i32 1 acquire
  %free = icmp eq i32 %busy, 0
  br i1 %free, label %post, label %alone
alone:
  %group = phi i64 [0, %entry], [0, %ask], [%following, %alone]
  call void %kernel(ptr %arguments, ptr %scratch, i64 %group)
  %following = add i64 %group, 1
  %goes_on = icmp ult i64 %following, %groups
  br i1 %goes_on, label %alone, label %done
post:
  call void @hire(i64 %threads)
  br label %divide
divide:
  %thread = phi i64 [0, %post], [%next_thread, %divide]
  %scaled = mul i64 %groups, %thread
  %start = udiv i64 %scaled, %threads
  %counter = getelementptr [16 x i64], ptr @next, i64 %thread
  store i64 %start, ptr %counter
  %next_thread = add i64 %thread, 1
  %undivided = icmp ult i64 %next_thread, %threads
  br i1 %undivided, label %divide, label %open
open:
  store ptr %kernel, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  store ptr %arguments, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  store i64 %groups, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  store ptr %scratch, ptr getelementptr (%Job, ptr @job, i32 0, i32 4)
  store i64 %stride, ptr getelementptr (%Job, ptr @job, i32 0, i32 5)
  store i64 %threads, ptr getelementptr (%Job, ptr @job, i32 0, i32 6)
  atomicrmw add ptr @job, i64 u0x180000000 seq_cst
  %asleep = load atomic i32, ptr @sleepers seq_cst, align 4
  %anyone = icmp ne i32 %asleep, 0
  br i1 %anyone, label %wake, label %help
wake:
  call i32 @pthread_mutex_lock(ptr @mutex)
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr @wakeup)
  br label %help
help:
  call void @work(i64 0)
  atomicrmw sub ptr @job, i64 u0x80000000 monotonic
  br label %wait
wait:
  %spins = phi i32 [0, %help], [%more, %pause], [0, %yield]
  %state = load atomic i64, ptr @job acquire, align 8
  %at_work = trunc i64 %state to i32
  %finished = icmp eq i32 %at_work, 0
  br i1 %finished, label %release, label %pause
pause:
  call void @relax()
  %more = add i32 %spins, 1
  %patient = icmp ult i32 %more, 1024
  br i1 %patient, label %wait, label %yield
yield:
  call i32 @sched_yield()
  br label %wait
release:
  store atomic i32 0, ptr @taken release, align 4
  br label %done
done:
  ret void
}

define void @irkit.launch(ptr %kernel, ptr %arguments, i64 %groups, ptr %scratch, i64 %stride, i64 %threads) nounwind {
  %mode = call i64 @irkit.exchange_mode(i64 0)
  call void @share_out(ptr %kernel, ptr %arguments, i64 %groups, ptr %scratch, i64 %stride, i64 %threads)
  call i64 @irkit.exchange_mode(i64 %mode)
  ret void
}
