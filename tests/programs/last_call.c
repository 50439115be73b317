// The inliner's bonus for the last call to a local needs the true count of its uses.
#include <stdio.h>
#define APART __attribute__((noinline))
#define STEP(n) total = total * 31 + (total >> 7) + noise + n;
#define TEN(n) STEP(n) STEP(n + 1) STEP(n + 2) STEP(n + 3) STEP(n + 4) STEP(n + 5) STEP(n + 6)

static volatile unsigned noise = 3;

static unsigned called_once(unsigned total) {
  TEN(0) TEN(10) TEN(20) TEN(30) return total;
}

static unsigned called_twice(unsigned total) {
  TEN(5) TEN(15) TEN(25) TEN(35) return total;
}

APART unsigned left(unsigned n) { return called_twice(n) + called_once(n); }
APART unsigned right(unsigned n) { return called_twice(n + 1) ^ n; }

int main(int argc, char **argv) { printf("%u %u\n", left(argc), right(argc)); }
