/* What the parts of the API's emitter share. In the text that these functions take, `$` stands for the model's name
 * and `#` for that name in capitals. */
#ifndef INGOT_EMIT_API_WRITER_H
#define INGOT_EMIT_API_WRITER_H

#include "emit/api.h"
#include "emit/unit.h"

typedef struct {
  Context *context;
  const Interface *interface;
  Unit *unit;
  Text header, functions;
  ApiFiles files;
} Api;

const char *ingot_api_expand(const Api *api, const char *text);

/* A line of the header, and one of the function being defined. */
void ingot_api_header(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);
void ingot_api_code(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);

/* A blank line and a wrapped comment, in the header. */
void ingot_api_comment(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);

/* Declares a function in the header and opens its definition; ingot_api_end closes that. */
void ingot_api_begin(Api *api, const char *format, ...) INGOT_PRINTF(2, 3);
void ingot_api_end(Api *api);

/* A preprocessor line, in both files. */
void ingot_api_directive(Api *api, const char *line);

/* The routine of a kind, for that many rows or for any if 0; NULL if the program has none. */
const Routine *ingot_api_routine(const Api *api, EntryKind kind, int64_t rows);

/* A port is named "role" or "role.key". The key, or NULL. */
const char *ingot_port_key(const Port *port);
bool ingot_port_has_role(const Port *port, const char *role);

/* The name of a port in a macro: in upper case, but a key stays as it is where another differs only by case. */
const char *ingot_api_macro_stem(const Api *api, const char *port);

/* The parameter that takes the ports of a role: a pointer to elements, or to a struct of such pointers. */
const char *ingot_api_parameter(const Api *api, const Trace *trace, const char *role);

/* The call of a routine on the parameters of the API function around it. `owner` is the struct with the arena and
 * the pool, or NULL. `row` is a variable that counts the rows already done, or NULL. */
const char *ingot_api_call(const Api *api, const Routine *routine, const char *owner, const char *row);
Arguments ingot_api_arguments(const Api *api, const Routine *routine, const char *owner, const char *row);

/* Statements that make that call in the models' floating-point mode, keeping its `status` if `returns`. */
void ingot_api_run(Api *api, const Routine *routine, const char *owner, bool returns);

/* The sections of the API. */
void ingot_api_types(Api *api);
void ingot_api_names(Api *api);
void ingot_api_weights(Api *api);
void ingot_api_prediction(Api *api);
void ingot_api_jacobian(Api *api);
void ingot_api_training(Api *api);
void ingot_api_passes(Api *api); /* a part of training */

/* These write nothing unless the model streams. The second adds to the workspace, and returns how many bytes. */
void ingot_api_stream_types(Api *api);
size_t ingot_api_stream_members(Api *api);
void ingot_api_stream(Api *api);

/* Room for the initialisers' temporaries is on the stack up to this size, and in the parameters beyond it. */
enum { STACK_ARENA_BYTES = 4096 };

#endif
