// Both files have locals of the same names, each used from several shards.
#include <stdio.h>
#define APART __attribute__((noinline))

int other(int);
static int state = 1;
static _Thread_local int depth = 2;
APART static int step(int n) { return state += n + depth++; }
APART static int twice(int n) { return step(n), step(n) + state + depth; }

int main(int argc, char **argv) {
  int mine = twice(argc);
  int theirs = other(argc);
  printf("%d %d %d\n", mine, theirs, step(0));
}
