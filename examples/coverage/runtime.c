// The map that edge_coverage.py counts in: the fuzzer's if there is one, and otherwise its own.
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

static unsigned char own_map[1 << 16];
unsigned char *__afl_area_ptr = own_map;
_Thread_local unsigned __afl_prev_loc;

__attribute__((constructor(101))) static void attach(void) {
  const char *id = getenv("__AFL_SHM_ID");
  if (id && (__afl_area_ptr = shmat(atoi(id), NULL, 0)) == (void *)-1)
    abort();
}

__attribute__((destructor(101))) static void save(void) {
  const char *path = getenv("COVERAGE_MAP");
  FILE *file = path ? fopen(path, "wb") : NULL;
  if (file) {
    fwrite(__afl_area_ptr, 1, sizeof own_map, file);
    fclose(file);
  }
}
