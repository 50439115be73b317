// Constructors, destructors, `used` symbols and named sections appear once and in order.
#include <stdio.h>
#define ENTRY(name, value) __attribute__((used, retain, section("entries"))) static int name = value

__attribute__((noinline)) static void announce(const char *name) { printf("[%s]\n", name); }

ENTRY(one, 1);
__attribute__((constructor)) static void zulu(void) { puts("zulu"); }
ENTRY(two, 2);
__attribute__((constructor)) static void alpha(void) { announce("alpha"); }
__attribute__((constructor(200))) static void early(void) { puts("early"); }
ENTRY(three, 3);
__attribute__((constructor)) void mike(void) { puts("mike"); }
__attribute__((destructor)) static void first_down(void) { puts("first down"); }
ENTRY(four, 4);
__attribute__((destructor)) static void second_down(void) { puts("second down"); }

extern int __start_entries[], __stop_entries[];

__attribute__((noinline)) static void bump(void) { three += 30; }

int main(void) {
  bump();
  for (volatile int *entry = __start_entries; entry != __stop_entries; ++entry)
    printf("%d\n", *entry);
}
