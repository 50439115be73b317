// Code generation calls functions that nothing in the IR names.
#include <stdio.h>
#define APART __attribute__((noinline))

struct block {
  long words[600];
};
static struct block from, to;
static volatile int own_divisions;

// This stands in for the compiler's own, and is right for the one division below.
unsigned __int128 __udivti3(unsigned __int128 a, unsigned __int128 b) {
  ++own_divisions;
  return (unsigned long)(a >> 64) / (unsigned long)(b >> 64);
}

APART static void copy(struct block *a, const struct block *b) { *a = *b; }
APART long divide(volatile unsigned __int128 *a) { return a[0] / a[1]; }

int main(int argc, char **argv) {
  volatile unsigned __int128 operands[] = {(unsigned __int128)91 << 64, (unsigned __int128)7 << 64};
  from.words[599] = argc + 8;
  copy(&to, &from);
  copy(&from, &to);
  long quotient = divide(operands);
  printf("%ld %ld %d\n", to.words[598 + argc], quotient, own_divisions);
}
