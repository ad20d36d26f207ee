/* Helpers for tests that work below the driver, on single traces. */
#ifndef INGOT_TESTS_ENTRIES_H
#define INGOT_TESTS_ENTRIES_H

#include "engine/executable.h"
#include "script/script.h"

static inline const Entry *entry_of(const Script *script, const char *name) {
  return ingot_find_entry(ingot_script_description(script), name);
}

/* `rows` is not read for an entry that takes none. */
static inline const Trace *named_trace(Script *script, const char *name, int64_t rows, ingot_error *error) {
  const Entry *entry = entry_of(script, name);
  if (entry) return ingot_script_trace(script, entry, entry->rows ? rows : 0, error);
  ingot_report(error, "there is no entry '%s'", name);
  return NULL;
}

static inline ingot_status call_all_phases(Executable *executable, const Trace *trace, const void *const *inputs,
                                           void *const *outputs, ingot_pool *pool, ingot_error *error) {
  ingot_status status = INGOT_OK;
  for (int phase = 0; phase <= trace->last_phase && !status; phase++)
    status = ingot_executable_call(executable, trace, phase, inputs, outputs, pool, error);
  return status;
}

#endif
