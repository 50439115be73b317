#include "wordfreq.h"

#include <stdlib.h>
#include <string.h>

static size_t hash(const char *word) {
  size_t value = 5381;
  while (*word)
    value = value * 33 + (unsigned char)*word++;
  return value;
}

static struct entry *find(const struct table *table, const char *word) {
  size_t place = hash(word) % table->capacity;
  while (table->slots[place].word && strcmp(table->slots[place].word, word))
    place = (place + 1) % table->capacity;
  return &table->slots[place];
}

static void grow(struct table *table) {
  struct table old = *table;
  table->capacity = 2 * old.capacity + 31;
  table->slots = calloc(table->capacity, sizeof *table->slots);
  if (!table->slots)
    abort();
  for (size_t i = 0; i < old.capacity; ++i)
    if (old.slots[i].word)
      *find(table, old.slots[i].word) = old.slots[i];
  free(old.slots);
}

void table_add(struct table *table, const char *word) {
  if (2 * table->used >= table->capacity)
    grow(table);
  struct entry *entry = find(table, word);
  if (!entry->word) {
    entry->word = strdup(word);
    ++table->used;
  }
  ++entry->count;
}

static int by_count(const void *left, const void *right) {
  const struct entry *a = left, *b = right;
  if (a->count != b->count)
    return a->count > b->count ? -1 : 1;
  return a->count ? strcmp(a->word, b->word) : 0;
}

void table_rank(struct table *table) {
  if (table->used)
    qsort(table->slots, table->capacity, sizeof *table->slots, by_count);
}
