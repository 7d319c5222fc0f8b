; More invariants than registers, all made from an input that the loop needs anyway.
target triple = "thumbv7m-none-eabi"
define void @derived(ptr %p, i32 %n) {
entry:
  %a = ptrtoint ptr %p to i32
  %x0 = xor i32 %a, 3
  %x1 = xor i32 %a, 4
  %x2 = xor i32 %a, 5
  %x3 = xor i32 %a, 6
  %x4 = xor i32 %a, 7
  %x5 = xor i32 %a, 8
  %x6 = xor i32 %a, 9
  %x7 = xor i32 %a, 10
  %x8 = xor i32 %a, 11
  %x9 = xor i32 %a, 12
  %x10 = xor i32 %a, 13
  %x11 = xor i32 %a, 14
  %x12 = xor i32 %a, 15
  %x13 = xor i32 %a, 16
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %d, %loop ]
  store volatile i32 %x0, ptr %p
  store volatile i32 %x1, ptr %p
  store volatile i32 %x2, ptr %p
  store volatile i32 %x3, ptr %p
  store volatile i32 %x4, ptr %p
  store volatile i32 %x5, ptr %p
  store volatile i32 %x6, ptr %p
  store volatile i32 %x7, ptr %p
  store volatile i32 %x8, ptr %p
  store volatile i32 %x9, ptr %p
  store volatile i32 %x10, ptr %p
  store volatile i32 %x11, ptr %p
  store volatile i32 %x12, ptr %p
  store volatile i32 %x13, ptr %p
  %d = add i32 %i, -1
  %c = icmp eq i32 %d, 0
  br i1 %c, label %exit, label %loop
exit:
  ret void
}
