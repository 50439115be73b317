; STEP: seal @user
; The code generator must still know that an alias may have its target's address.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK: @second = weak alias i32
@first = global i32 0
@second = alias i32, ptr @first

define i32 @user() {
  store i32 1, ptr @second
  %seen = load i32, ptr @first
  ret i32 %seen
}

define void @other() {
  store i32 2, ptr @first
  ret void
}
