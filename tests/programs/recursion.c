// Mutual recursion makes one SCC, which inlining then breaks up; always_inline must still inline.
#include <stdio.h>
#define ALWAYS __attribute__((always_inline))

static const char *next;
static int expression(void);

ALWAYS static inline int accept(char wanted) { return *next == wanted && ++next; }

static int number(void) {
  int value = 0;
  while (*next >= '0' && *next <= '9')
    value = value * 10 + *next++ - '0';
  return value;
}

static int bracketed(void) {
  int value = expression();
  return accept(')') ? value : -1;
}

int factor(void) { return accept('(') ? bracketed() : accept('-') ? -factor() : number(); }

int term(void) {
  int value = factor();
  while (accept('*'))
    value *= factor();
  return value;
}

static int expression(void) {
  int value = term();
  while (accept('+'))
    value += term();
  return value;
}

int main(void) {
  next = "2*(3+-4*(5+6))+100";
  printf("%d\n", expression());
}
