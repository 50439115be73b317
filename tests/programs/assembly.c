// Symbols that assembly names keep their names, and stay beside it. Module asm appears once.
#include <stdio.h>
#define APART __attribute__((noinline))

__attribute__((used)) static long named_by_asm = 1234;
__attribute__((used)) APART static int called_by_asm(void) { return named_by_asm++; }
extern const long *const asm_table[];

__asm__(".pushsection .data\n.p2align 3\n"
        ".globl asm_table\nasm_table: .quad named_by_asm, called_by_asm\n"
        ".popsection\n"
        ".macro remember\n.pushsection .data\n.quad named_by_asm\n.popsection\n.endm");

APART static long from_c(void) { return named_by_asm += called_by_asm(); }

APART static long from_asm(void) {
  __asm__ volatile("remember");
  return *asm_table[0] + ((int (*)(void))asm_table[1])() * 0;
}

int main(void) {
  long first = from_c();
  printf("%ld %ld\n", first, from_asm() > first - 1);
}
