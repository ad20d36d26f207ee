/* The table of element types. */
#include "target/element.h"

#include "ingot_half.h"

#include <math.h>

const ElementType ingot_element_types[STORAGE_COUNT] = {
    [INGOT_F32] = {"float", "float", "", 4, 0, 0},
    [INGOT_BF16] = {"bf16", "uint16_t", "_bf16", 2, 0, 0},
    [INGOT_F16] = {"f16", "uint16_t", "_f16", 2, 0, 0},
    [INGOT_I32] = {"int", "int32_t", "_i32", 4, INT32_MIN, INT32_MAX},
    [INGOT_I16] = {"int16", "int16_t", "_i16", 2, INT16_MIN, INT16_MAX},
    [INGOT_I8] = {"int8", "int8_t", "_i8", 1, INT8_MIN, INT8_MAX},
    [INGOT_U8] = {"uint8", "uint8_t", "_u8", 1, 0, UINT8_MAX},
};

bool ingot_holds(ingot_storage storage, double number) {
  return number >= ingot_element_types[storage].least && number <= ingot_element_types[storage].most &&
         number == floor(number);
}

double ingot_read_element(const void *elements, ingot_storage storage, int64_t index) {
  switch (storage) {
  case INGOT_I32: return ((const int32_t *)elements)[index];
  case INGOT_I16: return ((const int16_t *)elements)[index];
  case INGOT_I8: return ((const int8_t *)elements)[index];
  case INGOT_U8: return ((const uint8_t *)elements)[index];
  case INGOT_BF16: return ingot_bf16_to_float(((const uint16_t *)elements)[index]);
  case INGOT_F16: return ingot_f16_to_float(((const uint16_t *)elements)[index]);
  default: return ((const float *)elements)[index];
  }
}

void ingot_write_element(void *elements, ingot_storage storage, int64_t index, double value) {
  switch (storage) {
  case INGOT_I32: ((int32_t *)elements)[index] = (int32_t)value; break;
  case INGOT_I16: ((int16_t *)elements)[index] = (int16_t)value; break;
  case INGOT_I8: ((int8_t *)elements)[index] = (int8_t)value; break;
  case INGOT_U8: ((uint8_t *)elements)[index] = (uint8_t)value; break;
  case INGOT_BF16: ((uint16_t *)elements)[index] = ingot_float_to_bf16((float)value); break;
  case INGOT_F16: ((uint16_t *)elements)[index] = ingot_float_to_f16((float)value); break;
  default: ((float *)elements)[index] = (float)value;
  }
}
