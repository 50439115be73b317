// Function passes add declarations, strings and switch tables, and raise alignment.
#include <stdio.h>
#include <string.h>
#define APART __attribute__((noinline))

char pad = 1;
static float samples[67];
static char odd = 3;
static float weights[67];

APART static void hello(void) { printf("hello\n"); }
APART static void goodbye(void) { printf("goodbye\n"); }

APART static int table_one(int n) {
  switch (n) {
  case 0: return 11;
  case 1: return 7;
  case 2: return 93;
  case 3: return 5;
  case 4: return 61;
  default: return -1;
  }
}

APART static const char *table_two(int n) {
  switch (n) {
  case 0: return "zero";
  case 1: return "one";
  case 2: return "two";
  case 3: return "three";
  case 4: return "hello";
  default: return "many";
  }
}

APART static void fill(int n) {
  for (int i = 0; i < 64; ++i)
    samples[i] = weights[i] = i + n;
  odd += pad;
}

APART static void scale(void) {
  for (int i = 0; i < 64; ++i)
    samples[i] *= weights[i];
}

APART static void clear(char *p, int n) {
  for (int i = 0; i < n; ++i)
    p[i] = 0;
}

int main(int argc, char **argv) {
  char text[8] = "abcdefg";
  hello();
  fill(argc);
  scale();
  clear(text + 3, argc + 2);
  for (int i = 0; i < argc + 5; ++i)
    printf("%d %s\n", table_one(i), table_two(i));
  printf("%g %d %zu\n", samples[63], odd, strlen(text));
  goodbye();
}
