// A shard sees only some users of a local: it must not conclude that an address never escapes.
#include <stdio.h>
#define APART __attribute__((noinline))

static int escapes, private_total;
static int *volatile handle;

APART static void leak(void) { handle = &escapes; }
APART static void bump(int n) { private_total += n; }

APART static int through_pointer(int *p, int n) {
  int sum = 0;
  for (int i = 0; i < n; ++i) {
    escapes = i;
    *p += 3;
    sum += escapes;
  }
  return sum;
}

APART static int through_call(int n) {
  int sum = 0;
  for (int i = 0; i < n; ++i) {
    private_total = i;
    bump(i);
    sum += private_total;
  }
  return sum;
}

int main(int argc, char **argv) {
  leak();
  printf("%d %d\n", through_pointer(handle, 20 + argc), through_call(20 + argc));
}
