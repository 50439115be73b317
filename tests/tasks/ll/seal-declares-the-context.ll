; STEP: seal @user
; For code generation a stand-in becomes a declaration, and nothing temporary is left.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK-NOT: indirectbr
; CHECK: declare {{.*}}void @callee(
; CHECK-NOT: indirectbr
define void @callee(ptr %p) {
  store volatile i32 1, ptr %p
  ret void
}

define void @user(ptr %p) {
  call void @callee(ptr %p)
  ret void
}
