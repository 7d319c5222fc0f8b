; Debug values before and after the loop name invariants that only the loop reads.
target triple = "thumbv7m-none-eabi"

define void @watched(ptr %p, i32 %a, i32 %n) !dbg !4 {
entry:
  %x = xor i32 %a, 3, !dbg !8
    #dbg_value(i32 %x, !6, !DIExpression(), !8)
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %left, %loop ]
  store volatile i32 %x, ptr %p, !dbg !8
  %left = add i32 %i, -1
  %done = icmp eq i32 %left, 0
  br i1 %done, label %exit, label %loop
exit:
    #dbg_value(i32 %x, !7, !DIExpression(), !8)
  ret void, !dbg !8
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "watched.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{null})
!4 = distinct !DISubprogram(name: "watched", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!6 = !DILocalVariable(name: "before", scope: !4, type: !5)
!7 = !DILocalVariable(name: "after", scope: !4, type: !5)
!8 = !DILocation(line: 1, scope: !4)
