; STEP: extract @user
; A shard can fold loads from a constant, and knows nothing of symbols that it does not name.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK-NOT: @unrelated
; CHECK: @table = {{.*}}constant [2 x i32] [i32 11, i32 12]
; CHECK-NOT: @unrelated
@table = constant [2 x i32] [i32 11, i32 12]
@unrelated = global i32 5

define i32 @user() {
  %first = load i32, ptr @table
  ret i32 %first
}

define i32 @other() {
  %a = load i32, ptr @table
  %b = load i32, ptr @unrelated
  %sum = add i32 %a, %b
  ret i32 %sum
}
