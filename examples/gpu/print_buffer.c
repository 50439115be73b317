// A kernel cannot print, so it leaves each call's format and values for the host to read.
enum { WORDS = 4096 };

// The host supplies these when it loads the kernel.
extern unsigned long print_words[WORDS];
extern unsigned print_used;

int print_append(int place, unsigned long word) {
  if (place < WORDS)
    print_words[place] = word;
  return place + 1;
}

int print_begin(unsigned long format, int values) {
  return print_append(__atomic_fetch_add(&print_used, values + 1, __ATOMIC_RELAXED), format);
}

int print_is_full(void) { return print_used >= WORDS; }
