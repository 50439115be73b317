; STEP: assemble @main
; A region gets a small callee's body and a read-only variable's value, and only declares the rest.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK-DAG: @factor = available_externally hidden constant i32 3
; CHECK-DAG: define available_externally hidden i32 @small(
; CHECK-DAG: declare {{.*}}hidden void @kept_apart(
@factor = global i32 3
@sink = global i32 0

define i32 @small(i32 %x) {
  %factor = load i32, ptr @factor
  %product = mul i32 %x, %factor
  ret i32 %product
}

define void @kept_apart(i32 %x) noinline {
  store volatile i32 %x, ptr @sink
  ret void
}

define i32 @main(i32 %n) {
  %scaled = call i32 @small(i32 %n)
  call void @kept_apart(i32 %scaled)
  ret i32 0
}
