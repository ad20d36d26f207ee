/* What the parts of the API's emitter share. In the text that these functions take, `$` stands for the model's name
 * and `#` for that name in capitals. */
#ifndef INGOT_EMIT_API_WRITER_H
#define INGOT_EMIT_API_WRITER_H

#include "emit/api.h"
#include "emit/unit.h"

typedef struct {
  const char *name, *meaning;
} Definition;

typedef struct {
  Context *context;
  const Interface *interface;
  const Description *description; /* these two are the interface's */
  const EntryList *entries;
  Unit *unit;
  const char *variant; /* the one whose file is being written, or NULL */
  bool has_phases;     /* an entry goes on from where another has stopped */
  Text header, functions;
  LIST(Definition) definitions;
  ApiFiles files;
} Api;

/* Room for the initialisers' temporaries is on the stack up to this size, and in the parameters beyond it. */
enum { STACK_ARENA_BYTES = 4096 };

/* Whether this is a NAME.c whose entries only call those of a variant. */
static inline bool ingot_api_chooses(const Api *api) {
  return !api->variant && api->interface->variants.count;
}

/* api_writer.c */

const char *ingot_api_expand(const Api *api, const char *text);

/* A line of the header, and one of the function being defined. */
void ingot_api_header(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);
void ingot_api_code(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);

/* A blank line and a wrapped comment, in the header. */
void ingot_api_comment(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);

/* Declares a function in the header and opens its definition; ingot_api_end closes that. */
void ingot_api_begin(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);
void ingot_api_end(Api *api);

/* The same for a function that each variant has. Returns whether its body is to follow; otherwise it has been given one
 * that calls the variant's. */
bool ingot_api_begin_variant(Api *api, const char *result, const char *name, const char *parameters);

/* A preprocessor line, in both files. */
void ingot_api_directive(Api *api, const char *line);

/* Whether a name has yet to be defined. It fails if the name has another meaning already; the second if it has any. */
bool ingot_api_is_new(Api *api, const char *name, const char *meaning);
void ingot_api_claim(Api *api, const char *name);

/* The routines of an entry's pieces, longest first. Returns how many there are. */
int ingot_api_routines(const Api *api, const Entry *entry, const Routine *routines[MOST_PIECES]);

/* The first entry that takes a struct, or NULL. */
const Entry *ingot_api_user(const Api *api, StructKind kind);

/* The parameters for one of an entry's lists, each after a comma: one for each role, a pointer to elements or to a
 * struct of such pointers. The second is for its inputs and any targets that it takes. */
const char *ingot_api_parameters(const Api *api, const Entry *entry, const FieldList *fields);
const char *ingot_api_inputs(const Api *api, const Entry *entry);

/* One array among those parameters. */
const char *ingot_api_array(const Api *api, Role role, const char *key);

/* The member that holds a copy of an array. */
static inline const char *ingot_api_member(const char *key) {
  return key ? key : "input";
}

/* The sections of the API, a file each. */
void ingot_api_types(Api *api);
void ingot_api_names(Api *api);
void ingot_api_weights(Api *api);
void ingot_api_entry(Api *api, const Entry *entry);
void ingot_api_training(Api *api);

/* Of the largest arena among the entries that run in a struct. With STRUCT_PARAMS, of those that have no other. */
int64_t ingot_api_arena_bytes(const Api *api, StructKind owner);

/* api_weights.c also has these: `$_REGION_table`, and loading and saving, for the weights alone or with the trainer. */
void ingot_api_table(Api *api, Region region);
void ingot_api_files(Api *api, bool checkpoint);

/* api_streams.c. The first gives a field's room in the workspace; the next two are parts of a function's body. */
const char *ingot_api_piece(const Api *api, const Entry *entry, Role role, const char *key);
void ingot_api_begin_stream(Api *api, const Entry *entry);
void ingot_api_warm_up(Api *api, const Entry *entry);
void ingot_api_position(Api *api, const Entry *entry);

#endif
