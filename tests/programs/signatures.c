// Argument promotion and dead argument elimination change a function and all of its callers.
#include <stdio.h>
#define APART __attribute__((noinline))

struct pair {
  long a, b;
};
struct big {
  long v[9];
};

APART static long promoted(const struct pair *p, int unused) { return p->a * 7 + p->b; }
APART static int result_unused(int *out, int n) { return *out = n * n; }
APART static long by_value(struct big b) { return b.v[0] + b.v[8]++; }
APART static int is_odd(unsigned n, int dead);
APART static int is_even(unsigned n, int dead) { return n ? is_odd(n - 1, dead) : 1; }
APART static int is_odd(unsigned n, int dead) { return n ? is_even(n - 1, dead) : 0; }

APART long first(int n) { return promoted(&(struct pair){n, 2}, 5); }
APART long second(int n) {
  int out;
  result_unused(&out, n);
  return promoted(&(struct pair){out, n}, n);
}

int main(int argc, char **argv) {
  struct big b = {{argc, [8] = 4}};
  long once = by_value(b);
  printf("%ld %ld %ld %ld %d\n", first(argc), second(argc + 2), once, by_value(b),
         is_even(argc + 8, 3));
}
