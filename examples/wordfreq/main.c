// Prints the five most frequent words of standard input.
#include "wordfreq.h"

int main(void) {
  struct table table = {0};
  char word[64];
  while (next_word(stdin, word, sizeof word))
    table_add(&table, word);
  table_rank(&table);
  for (size_t i = 0; i < table.used && i < 5; ++i)
    printf("%5zu %s\n", table.slots[i].count, table.slots[i].word);
}
