; Each argument is copied from one register and to another, so it has two copy hints.
target triple = "thumbv7m-none-eabi"

declare void @callee(i32, i32, i32)

define void @rotate(i32 %a, i32 %b, i32 %c, i32 %d) {
  tail call void @callee(i32 %d, i32 %a, i32 %b)
  ret void
}
