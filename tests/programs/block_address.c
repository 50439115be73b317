// The address of a block stays with its function, as do the tables that hold it.
#include <stdio.h>
#define APART __attribute__((noinline))

APART static int interpret(const unsigned char *code) {
  static void *const absolute[] = {&&add, &&twice, &&stop};
  int value = 0;
  goto *absolute[*code++];
add:
  value += 3;
  goto *absolute[*code++];
twice:
  value *= 2;
  goto *absolute[*code++];
stop:
  return value;
}

APART static int relative(int n) {
  static const int offsets[] = {&&even - &&even, &&odd - &&even};
  goto *(&&even + offsets[n & 1]);
even:
  return 20;
odd:
  return 31;
}

APART static int both(int n) { return relative(n) + relative(n + 1); }

int main(int argc, char **argv) {
  unsigned char code[] = {0, argc, 0, 1, 2};
  printf("%d %d\n", interpret(code), both(argc));
}
