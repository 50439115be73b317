#include <stdio.h>

struct counter {
  const char *name;
  unsigned long calls;
  struct counter *next;
};

static struct counter *used;

void count_call(struct counter *counter) {
  if (!counter->calls++) {
    counter->next = used;
    used = counter;
  }
}

__attribute__((destructor)) static void count_report(void) {
  for (struct counter *counter = used; counter; counter = counter->next)
    printf("%6lu %s\n", counter->calls, counter->name);
}
