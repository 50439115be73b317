#define APART __attribute__((noinline))

static int state = 100;
static _Thread_local int depth = 7;
APART static int step(int n) { return state *= n + depth--; }
APART static int twice(int n) { return step(n), step(n) - state + depth; }
int other(int n) { return twice(n) + step(1); }
