#include "wordfreq.h"

#include <ctype.h>

size_t next_word(FILE *input, char *word, size_t room) {
  size_t length = 0;
  for (int c; (c = getc(input)) != EOF;) {
    if (!isalpha(c) && length)
      break;
    if (isalpha(c) && length + 1 < room)
      word[length++] = tolower(c);
  }
  word[length] = '\0';
  return length;
}
