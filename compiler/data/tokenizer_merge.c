/* Byte-pair merging of one word. A heap of candidates keeps the cost at n log n, however long the word is. */
#include "data/tokenizer_state.h"

Merge *ingot_find_merge(const Tokenizer *tokenizer, int32_t left, int32_t right) {
  uint64_t hash = ((uint64_t)(uint32_t)left << 32 | (uint32_t)right) * 0x9E3779B97F4A7C15u;
  for (size_t slot = (size_t)(hash >> 32);; slot++) {
    Merge *merge = &tokenizer->merges[slot & tokenizer->merge_mask];
    if (!merge->rank || (merge->left == left && merge->right == right)) return merge;
  }
}

/* Printable Latin-1 stands for itself. The other 68 bytes take the code points from 256, in order. */
size_t ingot_spell_byte(unsigned char byte, char *spelling) {
  unsigned code = byte;
  if (byte <= ' ')
    code = 256U + byte;
  else if (byte >= 127 && byte <= 160)
    code = 256U + 33 + byte - 127;
  else if (byte == 173)
    code = 256U + 67;
  if (code < 128) {
    spelling[0] = (char)code;
    return 1;
  }
  spelling[0] = (char)(0xC0 | code >> 6);
  spelling[1] = (char)(0x80 | (code & 0x3F));
  return 2;
}

static bool precedes(Candidate a, Candidate b) {
  return a.rank != b.rank ? a.rank < b.rank : a.position < b.position;
}

/* The merge of a symbol with the next, or NULL. */
static const Merge *merge_at(const Tokenizer *tokenizer, int32_t position) {
  const Symbol *symbols = tokenizer->symbols.items;
  if (position < 0 || symbols[position].id == NO_TOKEN || symbols[position].next < 0) return NULL;
  const Merge *merge = ingot_find_merge(tokenizer, symbols[position].id, symbols[symbols[position].next].id);
  return merge->rank ? merge : NULL;
}

static void offer(Tokenizer *tokenizer, int32_t position) {
  const Merge *merge = merge_at(tokenizer, position);
  if (!merge) return;
  Candidate candidate = {merge->rank, position};
  PUSH(&tokenizer->context, tokenizer->heap, candidate);
  Candidate *heap = tokenizer->heap.items;
  int hole = tokenizer->heap.count - 1;
  for (; hole && precedes(candidate, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
    heap[hole] = heap[(hole - 1) / 2];
  heap[hole] = candidate;
}

static Candidate take_first(Tokenizer *tokenizer) {
  Candidate *heap = tokenizer->heap.items, first = heap[0], last = heap[--tokenizer->heap.count];
  int64_t hole = 0, count = tokenizer->heap.count;
  for (int64_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
    if (child + 1 < count && precedes(heap[child + 1], heap[child])) child++;
    if (!precedes(heap[child], last)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = last;
  return first;
}

static void add_symbol(Tokenizer *tokenizer, int32_t id) {
  int32_t position = tokenizer->symbols.count;
  if (id == NO_TOKEN) return;
  if (position) tokenizer->symbols.items[position - 1].next = position;
  PUSH(&tokenizer->context, tokenizer->symbols, (Symbol){id, position - 1, -1});
}

static int32_t find_whole_word(Tokenizer *tokenizer, Bytes word) {
  tokenizer->spelling.count = 0;
  for (size_t i = 0; i < word.size; i++) {
    char letters[2];
    for (size_t j = 0, size = ingot_spell_byte((unsigned char)word.bytes[i], letters); j < size; j++)
      PUSH(&tokenizer->context, tokenizer->spelling, letters[j]);
  }
  PUSH(&tokenizer->context, tokenizer->spelling, 0);
  const json_t *id = json_object_get(tokenizer->whole_words, tokenizer->spelling.items);
  return id ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

void ingot_merge_word(Tokenizer *tokenizer, Bytes word) {
  tokenizer->symbols.count = tokenizer->heap.count = 0;
  if (tokenizer->whole_words) add_symbol(tokenizer, find_whole_word(tokenizer, word));
  if (tokenizer->symbols.count) return;
  for (size_t i = 0; i < word.size; i++)
    add_symbol(tokenizer, tokenizer->byte_ids[(unsigned char)word.bytes[i]]);
  for (int32_t position = 0; position < tokenizer->symbols.count; position++)
    offer(tokenizer, position);

  while (tokenizer->heap.count) {
    Candidate candidate = take_first(tokenizer);
    const Merge *merge = merge_at(tokenizer, candidate.position);
    if (!merge || merge->rank != candidate.rank) continue;
    Symbol *symbols = tokenizer->symbols.items, *left = &symbols[candidate.position], *right = &symbols[left->next];
    left->id = merge->result;
    left->next = right->next;
    right->id = NO_TOKEN;
    if (left->next >= 0) symbols[left->next].previous = candidate.position;
    offer(tokenizer, left->previous);
    offer(tokenizer, candidate.position);
  }
}
