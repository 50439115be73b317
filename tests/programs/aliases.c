// An alias or ifunc stays with its target, and equals it from every shard.
#include <stdio.h>
#define APART __attribute__((noinline))

int cell = 4;
extern int same_cell __attribute__((alias("cell")));
APART static int triple(int n) { return 3 * n + cell; }
int public_triple(int) __attribute__((alias("triple")));
int weak_triple(int) __attribute__((weak, alias("triple")));

static int fast(int n) { return n + 1; }
static int slow(int n) { return n + 2; }
static volatile int prefer_fast = 1;
static void *choose(void) { return prefer_fast ? fast : slow; }
int chosen(int) __attribute__((ifunc("choose")));

APART static int use(int n) {
  same_cell = n;
  return public_triple(n) + weak_triple(n) + chosen(n);
}

APART static int same(int (*f)(int)) { return f == public_triple; }

int main(int argc, char **argv) {
  int (*volatile pointer)(int) = triple;
  int used = use(argc);
  printf("%d %d %d %d\n", used, cell, same(pointer), chosen(argc));
}
