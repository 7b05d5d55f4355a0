; The way in from Python: a built-in function `enter(*arrays) -> bool`, bound to an array of integers that says
; what to run and on what:
;
;     program, count, ndarray type, then for each array: dtype, rank, bytes, whether it is overwritten, extents...
;
; It returns false, having run nothing, unless every array is exactly as described, contiguous and aligned. One that
; is overwritten comes twice, as an input and as a result, and must be writable and overlap no other. The last array is
; the arena. OBJECT_HEAD stands for the size of a bare Python object.

%Array = type { [OBJECT_HEAD x i8], ptr, i32, ptr, ptr, ptr, i64, i32 } ; data, nd, dimensions, strides, base, descr, flags

declare ptr @PyBool_FromLong(i64)

define internal i1 @are_apart(ptr %starts, ptr %spans, i64 %count) nounwind {
entry:
  br label %one
one:
  %n = phi i64 [0, %entry], [%next_n, %passed]
  %start_field = getelementptr ptr, ptr %starts, i64 %n
  %start = load ptr, ptr %start_field
  %span_field = getelementptr { ptr, i1 }, ptr %spans, i64 %n
  %span = load { ptr, i1 }, ptr %span_field
  %end = extractvalue { ptr, i1 } %span, 0
  %overwritten = extractvalue { ptr, i1 } %span, 1
  br i1 %overwritten, label %other, label %passed
other:
  %m = phi i64 [0, %one], [%next_m, %other]
  %met_before = phi i64 [0, %one], [%met, %other]
  %other_start_field = getelementptr ptr, ptr %starts, i64 %m
  %other_start = load ptr, ptr %other_start_field
  %other_end_field = getelementptr { ptr, i1 }, ptr %spans, i64 %m
  %other_end = load ptr, ptr %other_end_field
  %starts_later = icmp ugt ptr %other_start, %start
  %common_start = select i1 %starts_later, ptr %other_start, ptr %start
  %ends_sooner = icmp ult ptr %other_end, %end
  %common_end = select i1 %ends_sooner, ptr %other_end, ptr %end
  %meets = icmp ult ptr %common_start, %common_end
  %more = zext i1 %meets to i64
  %met = add i64 %met_before, %more
  %next_m = add i64 %m, 1
  %all_met = icmp eq i64 %next_m, %count
  br i1 %all_met, label %counted, label %other
counted:
  %only_itself = icmp ule i64 %met, 2
  br i1 %only_itself, label %passed, label %done
passed:
  %next_n = add i64 %n, 1
  %last = icmp eq i64 %next_n, %count
  br i1 %last, label %done, label %one
done:
  %apart = phi i1 [false, %counted], [true, %passed]
  ret i1 %apart
}

define ptr @irkit.enter(ptr %self, ptr %arrays, i64 %count) nounwind {
entry:
  %plan_field = getelementptr %Array, ptr %self, i32 0, i32 1
  %plan = load ptr, ptr %plan_field
  %header = load { ptr, i64, ptr }, ptr %plan
  %program = extractvalue { ptr, i64, ptr } %header, 0
  %wanted_count = extractvalue { ptr, i64, ptr } %header, 1
  %ndarray = extractvalue { ptr, i64, ptr } %header, 2
  %first = getelementptr i64, ptr %plan, i64 3
  %buffers = alloca ptr, i64 %wanted_count
  %spans = alloca { ptr, i1 }, i64 %wanted_count ; where each ends, and whether it is overwritten
  %right_count = icmp eq i64 %count, %wanted_count
  br i1 %right_count, label %object, label %refuse
object:
  %n = phi i64 [0, %entry], [%following, %accept]
  %wanted = phi ptr [%first, %entry], [%rest, %accept]
  %slot = getelementptr ptr, ptr %arrays, i64 %n
  %array = load ptr, ptr %slot
  %data_field = getelementptr %Array, ptr %array, i32 0, i32 1
  %type_field = getelementptr ptr, ptr %data_field, i64 -1
  %type = load ptr, ptr %type_field
  %is_array = icmp eq ptr %type, %ndarray
  br i1 %is_array, label %fields, label %refuse
fields:
  %found = load %Array, ptr %array
  %data = extractvalue %Array %found, 1
  %nd = extractvalue %Array %found, 2
  %extents = extractvalue %Array %found, 3
  %dtype = extractvalue %Array %found, 6
  %flags = extractvalue %Array %found, 7
  %rank = zext i32 %nd to i64
  %expected = load [4 x i64], ptr %wanted
  %wanted_dtype = extractvalue [4 x i64] %expected, 0
  %wanted_rank = extractvalue [4 x i64] %expected, 1
  %bytes = extractvalue [4 x i64] %expected, 2
  %role = extractvalue [4 x i64] %expected, 3
  %overwritten = trunc i64 %role to i1
  %wanted_extents = getelementptr i64, ptr %wanted, i64 4
  %wanted_layout = select i1 %overwritten, i32 1281, i32 257 ; NPY_ARRAY_C_CONTIGUOUS, _ALIGNED and perhaps _WRITEABLE
  %layout = and i32 %flags, %wanted_layout
  %right_layout = icmp eq i32 %layout, %wanted_layout
  %right_dtype = icmp eq i64 %dtype, %wanted_dtype
  %right_rank = icmp eq i64 %rank, %wanted_rank
  %right_kind = and i1 %right_layout, %right_dtype
  %right = and i1 %right_kind, %right_rank
  br i1 %right, label %axes, label %refuse
axes:
  %axis = phi i64 [0, %fields], [%next_axis, %extent]
  %all_seen = icmp eq i64 %axis, %rank
  br i1 %all_seen, label %accept, label %extent
extent:
  %has_field = getelementptr i64, ptr %extents, i64 %axis
  %has = load i64, ptr %has_field
  %needs_field = getelementptr i64, ptr %wanted_extents, i64 %axis
  %needs = load i64, ptr %needs_field
  %next_axis = add i64 %axis, 1
  %right_extent = icmp eq i64 %has, %needs
  br i1 %right_extent, label %axes, label %refuse
accept:
  %buffer = getelementptr ptr, ptr %buffers, i64 %n
  store ptr %data, ptr %buffer
  %end = getelementptr i8, ptr %data, i64 %bytes
  %ended = insertvalue { ptr, i1 } poison, ptr %end, 0
  %span = insertvalue { ptr, i1 } %ended, i1 %overwritten, 1
  %span_field = getelementptr { ptr, i1 }, ptr %spans, i64 %n
  store { ptr, i1 } %span, ptr %span_field
  %rest = getelementptr i64, ptr %wanted_extents, i64 %rank
  %following = add i64 %n, 1
  %last = icmp eq i64 %following, %count
  br i1 %last, label %overlaps, label %object
overlaps:
  %apart = call i1 @are_apart(ptr %buffers, ptr %spans, i64 %count)
  br i1 %apart, label %run, label %refuse
run:
  %finished = call i1 @run(ptr %program, ptr %buffers, ptr %data)
  br i1 %finished, label %answer, label %raise
raise:
  ret ptr null
refuse:
  br label %answer
answer:
  %ran = phi i64 [1, %run], [0, %refuse]
  %result = call ptr @PyBool_FromLong(i64 %ran)
  ret ptr %result
}
