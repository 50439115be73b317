#include <stddef.h>
#include <stdio.h>

struct entry {
  char *word;
  size_t count;
};

struct table {
  struct entry *slots;
  size_t capacity, used;
};

/// Reads the next word in lower case. Returns its length, or 0 at the end.
size_t next_word(FILE *input, char *word, size_t room);

void table_add(struct table *table, const char *word);

/// Moves the entries to the front, the most frequent first.
void table_rank(struct table *table);
