/* Statuses in words. */
#include "ingot_runtime.h"

const char *ingot_status_text(ingot_status status) {
  switch (status) {
  case INGOT_OK: return "success";
  case INGOT_ERROR_INDEX: return "an index or label is out of range";
  case INGOT_ERROR_ARGUMENT: return "an argument is not valid";
  case INGOT_ERROR_FILE: return "a file cannot be opened or written";
  case INGOT_ERROR_FORMAT: return "a file is malformed";
  case INGOT_ERROR_MISMATCH: return "a file's tensors are not the model's";
  case INGOT_ERROR_READ: return "a read failed part of the way through";
  }
  return "unknown status";
}
