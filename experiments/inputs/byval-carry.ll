; The two halves of each 64-bit operation pass a carry through CPSR, and nothing but
; that register orders them against the loops that copy the arguments.
target triple = "armv7a-none-eabi"

declare void @take_one(ptr byval([64 x i32]), i64)
declare void @take_two(ptr byval([64 x i32]), ptr byval([64 x i32]), i64)

define void @sum_and_one_copy(ptr %block, i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  call void @take_one(ptr byval([64 x i32]) align 4 %block, i64 %sum)
  ret void
}

define void @sum_and_two_copies(ptr %first, ptr %second, i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  call void @take_two(ptr byval([64 x i32]) align 4 %first, ptr byval([64 x i32]) align 4 %second, i64 %sum)
  ret void
}

define void @count_and_two_copies(ptr %block, ptr %counter) {
  %count = load i64, ptr %counter
  %next = add i64 %count, 1
  call void @take_two(ptr byval([64 x i32]) align 4 %block, ptr byval([64 x i32]) align 4 %block, i64 %next)
  ret void
}
