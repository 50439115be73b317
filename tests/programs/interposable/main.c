// Nothing may be inferred from a weak body or initializer: the other file replaces them all.
#include <stdio.h>
#define WEAK __attribute__((weak))

int effects;
WEAK int answer(void) { return 1; }
WEAK void looks_pure(void) {}
WEAK int limit = 1;
WEAK int kept(void) { return 5; }
WEAK int missing(void);

__attribute__((noinline)) static int use(void) {
  effects = 0;
  looks_pure();
  return answer() + effects + limit;
}

int main(void) { printf("%d %d %d\n", use(), kept(), missing ? missing() : -1); }
