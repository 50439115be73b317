; STEP: summarize
; A stub says which symbols a body loads, stores and calls, and nothing of what it computes.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK-LABEL: define i32 @f(
; CHECK-NOT: mul
; CHECK-DAG: load {{.*}} @read
; CHECK-DAG: store {{.*}} @written
; CHECK-DAG: call {{.*}} @callee(
; CHECK-NOT: mul
; CHECK: unreachable
@read = global i32 3
@written = global i32 0

define i32 @f(i32 %x) {
  %factor = load i32, ptr @read
  %product = mul i32 %x, %factor
  store i32 %product, ptr @written
  call void @callee()
  ret i32 %product
}

declare void @callee()
