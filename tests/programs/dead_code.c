// A function that late passes make dead must not bring its undefined callee into the link.
#include <stdio.h>
#define APART __attribute__((noinline))

void never_defined(void);
APART static void unreachable_report(void) { never_defined(); }
APART static int work(int n) { return n * 5 + puts("work"); }

APART int check(int n) {
  if (__builtin_constant_p(n) && n == 7)
    unreachable_report();
  return work(n);
}

int main(int argc, char **argv) { printf("%d\n", check(argc) > 0); }
