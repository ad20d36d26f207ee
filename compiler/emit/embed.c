/* Weights as string literals, which a C compiler reads many times faster, and in far less memory, than a list of
 * numbers. Each is short enough for any compiler, and fills its row exactly, so no zero byte comes between them. */
#include "emit/embed.h"

#include "base/text.h"

#include <string.h>

enum { ROW_BYTES = 256, WIDEST_BYTE = 4, ROW_MARGIN = 16 };

static char *write_row(char *end, const unsigned char *bytes, size_t count) {
  *end++ = '"';
  for (size_t i = 0; i < count; i++) {
    unsigned char byte = bytes[i];
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
      *end++ = (char)byte;
      continue;
    }
    *end++ = '\\';
    for (int shift = 6; shift >= 0; shift -= 3)
      *end++ = (char)('0' + (byte >> shift & 7));
  }
  return stpcpy(end, "\",\n");
}

const char *ingot_emit_weights(Context *context, const char *name, const unsigned char *bytes, size_t size) {
  size_t rows = (size + ROW_BYTES - 1) / ROW_BYTES;
  Text head = {.context = context};
  ingot_append(&head,
               "/* The weights of %s, as a little-endian machine holds them. Ingot " INGOT_VERSION " wrote this. */\n",
               name);
  ingot_append(&head, "#include \"%s.h\"\n\n", name);
  ingot_append(&head, "#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
                      "#error \"These weights are little-endian: build without --embed, and load them from memory\"\n"
                      "#endif\n\n");
  ingot_append(
      &head,
      "#if defined(__has_attribute)\n#if __has_attribute(nonstring) && (__GNUC__ >= 15 || __clang_major__ >= 21)\n"
      "#pragma GCC diagnostic ignored \"-Wunterminated-string-initialization\"\n#endif\n#endif\n\n");
  ingot_append(
      &head,
      "INGOT_WEIGHTS static const union {\n  unsigned char rows[%zu][%d];\n  %s_params params;\n} weights = {{\n", rows,
      ROW_BYTES, name);
  const char *tail = ingot_format(
      context, "}};\n\nconst %s_params *%s_embedded_params(void) {\n  return &weights.params;\n}\n", name, name);

  char *text = NEW(context, char, head.size + rows * (ROW_BYTES * WIDEST_BYTE + ROW_MARGIN) + strlen(tail) + 1);
  char *end = stpcpy(text, ingot_string(&head));
  for (size_t first = 0; first < size; first += ROW_BYTES)
    end = write_row(end, bytes + first, (size_t)ingot_min(ROW_BYTES, (int64_t)(size - first)));
  stpcpy(end, tail);
  return text;
}
