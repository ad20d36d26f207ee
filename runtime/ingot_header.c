/* Reads and checks the JSON header of a safetensors file, and the index of several, in a fixed amount of memory. */
#include "ingot_internal.h"

enum { END = -1, HEADER_LIMIT = 100000000 };

/* After a failure the parser sees only END, so its loops stop without a test at every call. */
typedef struct {
  const ingot_source *source;
  ingot_header_pass *pass;
  ingot_error *error;
  ingot_status status;
  uint64_t position, data_start; /* in the file */
  uint64_t covered, seams;       /* see add_range */
  unsigned char window[INGOT_CHUNK];
  uint64_t window_start, window_end;
} Parser;

static const struct {
  char name[8];
  ingot_dtype dtype;
  unsigned char bytes;
} dtypes[] = {
    {"F32", INGOT_DTYPE_F32, 4},    {"F64", INGOT_DTYPE_F64, 8},       {"F16", INGOT_DTYPE_F16, 2},
    {"BF16", INGOT_DTYPE_BF16, 2},  {"I64", INGOT_DTYPE_I64, 8},       {"I32", INGOT_DTYPE_I32, 4},
    {"I16", INGOT_DTYPE_OTHER, 2},  {"I8", INGOT_DTYPE_OTHER, 1},      {"U64", INGOT_DTYPE_OTHER, 8},
    {"U32", INGOT_DTYPE_OTHER, 4},  {"U16", INGOT_DTYPE_OTHER, 2},     {"U8", INGOT_DTYPE_OTHER, 1},
    {"BOOL", INGOT_DTYPE_OTHER, 1}, {"F8_E4M3", INGOT_DTYPE_OTHER, 1}, {"F8_E5M2", INGOT_DTYPE_OTHER, 1},
};

/* The format takes one %s, for `name`, and then up to two %u. Only the first failure is kept. */
static void fail(Parser *parser, const char *format, const char *name, uint64_t first, uint64_t second) {
  if (parser->status) return;
  parser->status = ingot_refuse(parser->error, INGOT_ERROR_FORMAT, parser->source->name, format, name, first, second);
}

static void fail_syntax(Parser *parser, const char *expected) {
  fail(parser, "malformed header: expected %s at byte %u", expected, parser->position, 0);
}

static bool fetch(Parser *parser, uint64_t offset, size_t count) {
  parser->window_start = offset;
  parser->window_end = offset + count;
  if (parser->source->read(parser->source, offset, parser->window, count)) return true;
  parser->status = ingot_refuse(parser->error, INGOT_ERROR_FILE, parser->source->name, "cannot read the header");
  return false;
}

static int peek(Parser *parser) {
  if (parser->status || parser->position == parser->data_start) return END;
  uint64_t left = parser->data_start - parser->position;
  if (parser->position == parser->window_end &&
      !fetch(parser, parser->position, left < sizeof parser->window ? (size_t)left : sizeof parser->window))
    return END;
  return parser->window[parser->position - parser->window_start];
}

static int take(Parser *parser) {
  int byte = peek(parser);
  if (byte != END) parser->position++;
  return byte;
}

static bool take_word(Parser *parser, const char *word) {
  while (*word && take(parser) == *word)
    word++;
  return !*word;
}

static int peek_token(Parser *parser) {
  int byte;
  while ((byte = peek(parser)) == ' ' || byte == '\n' || byte == '\r' || byte == '\t')
    parser->position++;
  return byte;
}

static bool accept(Parser *parser, char token) {
  return peek_token(parser) == token && take(parser);
}

static void expect(Parser *parser, char token) {
  const char quoted[] = {'\'', token, '\'', 0};
  if (!accept(parser, token)) fail_syntax(parser, quoted);
}

/* Steps to item `index` of an array or object; false at its end. */
static bool has_item(Parser *parser, size_t index, char open, char close) {
  if (!index) expect(parser, open);
  if (accept(parser, close)) return false;
  if (index) expect(parser, ',');
  return !parser->status;
}

static uint32_t read_hex(Parser *parser) {
  uint32_t code = 0;
  for (int i = 0; i < 4; i++) {
    int digit = take(parser), letter = digit | 0x20;
    if (digit >= '0' && digit <= '9')
      code = code << 4 | (uint32_t)(digit - '0');
    else if (letter >= 'a' && letter <= 'f')
      code = code << 4 | (uint32_t)(letter - 'a' + 10);
    else
      fail_syntax(parser, "a hexadecimal digit");
  }
  return code;
}

/* The code point for what follows a backslash. */
static uint32_t read_escape(Parser *parser) {
  int letter = take(parser);
  for (const char *pair = "\"\"\\\\//b\bf\fn\nr\rt\t"; *pair; pair += 2)
    if (letter == pair[0]) return (uint32_t)pair[1];
  if (letter != 'u') fail_syntax(parser, "an escape");
  uint32_t code = read_hex(parser);
  if (code < 0xD800 || code > 0xDFFF) return code;
  uint32_t low = take_word(parser, "\\u") ? read_hex(parser) : 0;
  if (code > 0xDBFF || low < 0xDC00 || low > 0xDFFF) fail_syntax(parser, "a surrogate pair");
  return 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
}

static void add_utf8(ingot_text *text, uint32_t code) {
  int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  ingot_text_add(text, (char)(more ? (0xFF80u >> more & 0xFF) | code >> 6 * more : code));
  while (more--)
    ingot_text_add(text, (char)(0x80 | (code >> 6 * more & 0x3F)));
}

/* Returns whether the C string in `text` is the whole of it. */
static bool read_string(Parser *parser, ingot_text *text) {
  bool has_zero = false;
  expect(parser, '"');
  for (int byte; !parser->status && (byte = take(parser)) != '"';) {
    if (byte < ' ') {
      fail_syntax(parser, "the end of a string");
    } else if (byte == '\\') {
      uint32_t code = read_escape(parser);
      has_zero |= !code;
      add_utf8(text, code);
    } else {
      ingot_text_add(text, (char)byte);
    }
  }
  return !has_zero && ingot_text_fits(text);
}

static bool read_key(Parser *parser, char *key, size_t capacity) {
  ingot_text text = ingot_text_in(key, capacity);
  bool whole = read_string(parser, &text);
  expect(parser, ':');
  return whole;
}

static uint64_t read_number(Parser *parser) {
  uint64_t number = 0;
  int digit = peek_token(parser);
  if (digit < '0' || digit > '9') fail_syntax(parser, "a whole number");
  for (; (digit = peek(parser)) >= '0' && digit <= '9'; parser->position++) {
    if (number > (INT64_MAX - 9) / 10) fail_syntax(parser, "a smaller number");
    number = number * 10 + (uint64_t)(digit - '0');
  }
  return number;
}

static void read_version(Parser *parser) {
  char version[24];
  ingot_text text = ingot_text_in(version, sizeof version);
  read_string(parser, &text);
  unsigned number = 0;
  const char *digit = version;
  for (; *digit >= '0' && *digit <= '9' && number <= INGOT_FORMAT_VERSION; digit++)
    number = number * 10 + (unsigned)(*digit - '0');
  if (*digit || !number || number > INGOT_FORMAT_VERSION)
    fail(parser, "its ingot_format is \"%s\", but this version of Ingot reads only up to \"%u\"; use a newer one",
         version, INGOT_FORMAT_VERSION, 0);
  parser->pass->from_ingot = true;
  if (parser->pass->key && !ingot_text_compare(parser->pass->key, "ingot_format"))
    ingot_text_append(&parser->pass->value, version);
}

static void read_metadata(Parser *parser, char *key, size_t capacity) {
  ingot_header_pass *pass = parser->pass;
  if (accept(parser, 'n')) {
    if (!take_word(parser, "ull")) fail_syntax(parser, "null");
    return;
  }
  for (size_t i = 0; has_item(parser, i, '{', '}'); i++) {
    bool whole = read_key(parser, key, capacity);
    bool wanted = whole && pass->key && !ingot_text_compare(key, pass->key);
    if (wanted && pass->found_key) fail(parser, "the metadata has '%s' twice", key, 0, 0);
    pass->found_key |= wanted;
    ingot_text nowhere = {NULL, 0, 0};
    peek_token(parser);
    uint64_t begin = parser->position + 1;
    if (whole && !ingot_text_compare(key, "ingot_format"))
      read_version(parser);
    else
      read_string(parser, wanted ? &pass->value : &nowhere);
    if (whole && !parser->status && pass->visit_metadata)
      parser->status = pass->visit_metadata(pass->argument, &(ingot_span){key, begin, parser->position - 1});
  }
}

static void read_dtype(Parser *parser, ingot_entry *entry) {
  ingot_text text = ingot_text_in(entry->dtype_name, sizeof entry->dtype_name);
  bool whole = read_string(parser, &text);
  entry->dtype = INGOT_DTYPE_OTHER;
  entry->element_bytes = 0;
  for (size_t i = 0; whole && i < sizeof dtypes / sizeof *dtypes; i++) {
    if (ingot_text_compare(entry->dtype_name, dtypes[i].name)) continue;
    entry->dtype = dtypes[i].dtype;
    entry->element_bytes = dtypes[i].bytes;
  }
}

/* Returns the number of elements, or UINT64_MAX for more than that. */
static uint64_t read_shape(Parser *parser, ingot_entry *entry) {
  uint64_t count = 1;
  for (entry->rank = 0; has_item(parser, entry->rank, '[', ']'); entry->rank++) {
    uint64_t extent = read_number(parser);
    if (entry->rank < INGOT_ENTRY_RANK) entry->shape[entry->rank] = extent;
    count = extent && count > UINT64_MAX / extent ? UINT64_MAX : count * extent;
  }
  return count;
}

static void read_offsets(Parser *parser, ingot_entry *entry) {
  expect(parser, '[');
  entry->begin = parser->data_start + read_number(parser);
  expect(parser, ',');
  entry->end = parser->data_start + read_number(parser);
  expect(parser, ']');
}

static uint64_t scramble(uint64_t x) {
  for (int round = 0; round < 3; round++)
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15u + 1;
  return x ^ x >> 31;
}

/* Ranges tile the data exactly when every end but the last is also a beginning. A sum of hashes tests that with no
 * need to keep or sort them. Safety does not rest on it: each range is also checked by itself. */
static void add_range(Parser *parser, const ingot_entry *entry, uint64_t count) {
  uint64_t bytes = entry->end - entry->begin;
  if (entry->end < entry->begin)
    fail(parser, "'%s' ends before it begins", entry->name, 0, 0);
  else if (count > UINT64_MAX / 8)
    fail(parser, "'%s' has too many elements", entry->name, 0, 0);
  else if (entry->element_bytes && count * entry->element_bytes != bytes)
    fail(parser, "'%s' has %u bytes but its shape and type need %u", entry->name, bytes, count * entry->element_bytes);
  else if (entry->end > parser->source->size)
    fail(parser, "the file is truncated: '%s' ends at byte %u of %u", entry->name, entry->end, parser->source->size);
  parser->covered += bytes;
  parser->seams += scramble(entry->end) - scramble(entry->begin);
}

static void read_entry(Parser *parser, ingot_entry *entry) {
  enum { DTYPE = 1, SHAPE = 2, OFFSETS = 4 };
  int seen = 0;
  uint64_t count = 0;
  for (size_t i = 0; has_item(parser, i, '{', '}'); i++) {
    char key[32];
    bool whole = read_key(parser, key, sizeof key);
    int field = !ingot_text_compare(key, "dtype")          ? DTYPE
                : !ingot_text_compare(key, "shape")        ? SHAPE
                : !ingot_text_compare(key, "data_offsets") ? OFFSETS
                                                           : 0;
    if (!whole || !field || seen & field) fail(parser, "'%s' has an unknown or repeated field", entry->name, 0, 0);
    seen |= field;
    if (field == DTYPE) read_dtype(parser, entry);
    if (field == SHAPE) count = read_shape(parser, entry);
    if (field == OFFSETS) read_offsets(parser, entry);
  }
  if (seen != (DTYPE | SHAPE | OFFSETS)) fail(parser, "'%s' lacks its dtype, shape or data_offsets", entry->name, 0, 0);
  if (!parser->status) add_range(parser, entry, count);
  if (!parser->status && parser->pass->visit) parser->status = parser->pass->visit(parser->pass->argument, entry);
}

static void read_length(Parser *parser) {
  const char *stranger = "not a safetensors file";
  uint64_t size = parser->source->size, length = 0;
  if (size < 10) fail(parser, "%s: it has only %u bytes", stranger, size, 0);
  if (parser->status || !fetch(parser, 0, 9)) return;
  for (int i = 7; i >= 0; i--)
    length = length << 8 | parser->window[i];
  if (length > HEADER_LIMIT && parser->window[0] == 'P' && parser->window[1] == 'K')
    fail(parser, "%s, but a zip archive; from PyTorch, use safetensors.torch.save_file", stranger, 0, 0);
  else if (length > HEADER_LIMIT || parser->window[8] != '{')
    fail(parser, "%s: it does not start with a header", stranger, 0, 0);
  else if (length > size - 8)
    fail(parser, "the file is truncated: %s ends at byte %u of %u", "the header", length + 8, size);
  parser->position = 8;
  parser->data_start = 8 + length;
}

ingot_status ingot_read_header(const ingot_source *source, ingot_header_pass *pass, ingot_error *error) {
  Parser parser = {.source = source, .pass = pass, .error = error};
  ingot_entry entry = {.rank = 0};
  bool has_metadata = false;
  read_length(&parser);
  for (size_t i = 0; has_item(&parser, i, '{', '}'); i++) {
    entry.name_is_whole = read_key(&parser, entry.name, sizeof entry.name);
    if (!entry.name_is_whole || ingot_text_compare(entry.name, "__metadata__")) {
      read_entry(&parser, &entry);
      continue;
    }
    if (has_metadata) fail(&parser, "'%s' is in the file twice", entry.name, 0, 0);
    has_metadata = true;
    read_metadata(&parser, entry.name, sizeof entry.name);
  }
  if (peek_token(&parser) != END) fail_syntax(&parser, "the end of the header");
  if (parser.covered != source->size - parser.data_start)
    fail(&parser, "%s take %u bytes but the data has %u", "the tensors", parser.covered,
         source->size - parser.data_start);
  if (parser.seams != scramble(source->size) - scramble(parser.data_start))
    fail(&parser, "%s overlap", "the tensors' data_offsets", 0, 0);
  return parser.status;
}

#ifndef INGOT_NO_FILES
/* Steps over a value of any kind, checking only its strings and its depth. */
static void skip_value(Parser *parser) {
  for (uint64_t depth = 0; !parser->status;) {
    int token = peek_token(parser);
    if (!depth && (token == ',' || token == '}')) return;
    if (token == END || (!depth && token == ']')) {
      fail_syntax(parser, "a value");
    } else if (token == '"') {
      read_string(parser, &(ingot_text){NULL, 0, 0});
    } else {
      if (token == '{' || token == '[') depth++;
      if (token == '}' || token == ']') depth--;
      parser->position++;
    }
  }
}

static bool is_file_name(const char *name) {
  for (const char *letter = name; *letter; letter++)
    if (*letter == '/' || *letter == '\\' || *letter == ':') return false;
  return *name != 0;
}

static void set_name(char *name, const char *value) {
  ingot_text text = ingot_text_in(name, INGOT_NAME_BYTES);
  ingot_text_append(&text, value);
}

ingot_status ingot_next_shard(const ingot_source *index, char *name, ingot_error *error) {
  Parser parser = {.source = index, .error = error, .data_start = index->size};
  char word[INGOT_NAME_BYTES], next[INGOT_NAME_BYTES] = "";
  for (size_t i = 0; has_item(&parser, i, '{', '}'); i++) {
    if (!read_key(&parser, word, sizeof word) || ingot_text_compare(word, "weight_map")) {
      skip_value(&parser);
      continue;
    }
    for (size_t j = 0; has_item(&parser, j, '{', '}'); j++) {
      read_key(&parser, word, sizeof word);
      ingot_text text = ingot_text_in(word, sizeof word);
      if (!read_string(&parser, &text) || !is_file_name(word))
        fail(&parser, "the shard '%s' must be the name of a file beside the index", word, 0, 0);
      if (ingot_text_compare(word, name) > 0 && (!*next || ingot_text_compare(word, next) < 0)) set_name(next, word);
    }
  }
  if (peek_token(&parser) != END) fail_syntax(&parser, "the end of the index");
  if (!*name && !*next) fail(&parser, "the index has no %s that names shards", "weight_map", 0, 0);
  set_name(name, next);
  return parser.status;
}
#endif
