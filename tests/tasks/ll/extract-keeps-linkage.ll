; STEP: extract @user
; Another shard's static is still a static, so that no pass takes it for the C library's.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK-DAG: define internal double @sqrt(
; CHECK-DAG: call double @sqrt(
; CHECK-NOT: fdiv
define internal double @sqrt(double %x) {
  %half = fdiv double %x, 2.0
  ret double %half
}

define double @user(double %x) {
  %y = call double @sqrt(double %x)
  ret double %y
}
