/* Compiling generated code for other machines, and running it there. */
#ifndef INGOT_TESTS_INTEGER_TARGETS_H
#define INGOT_TESTS_INTEGER_TARGETS_H

#include "cli/harness.h"

#define HERE "\"$SOURCE\"/tests/integer/"
#define FLAGS " -std=c11 -Wall -Wextra -pedantic -Werror -DINGOT_NO_THREADS -DINGOT_NO_FILES -I. -Iout "
#define SOURCES " out/m.*c out/m_weights.c out/ingot_tensors.c -lm -ffunction-sections -Wl,--gc-sections"
#define CORTEX(options)                                                                                                \
  "arm-none-eabi-gcc -mthumb -O2 --specs=rdimon.specs -Wl,--section-start=.vectors=0,-u,vectors "                      \
  "\"$SOURCE\"/tests/generated/programs/cortex_m.c " options
#define BOARD(name)                                                                                                    \
  "timeout 60 qemu-system-arm -display none -serial none -monitor none -semihosting -M " name " -kernel"

#define M3 CORTEX("-mcpu=cortex-m3"), BOARD("mps2-an385")
#define M4 CORTEX("-mcpu=cortex-m4 -mfloat-abi=hard"), BOARD("mps2-an386")
#define M55 CORTEX("-mcpu=cortex-m55 -mfloat-abi=hard -Wl,-Ttext-segment=0x21000000"), BOARD("mps3-an547")

/* Writes rows.csv and rows.inc. */
static inline void write_rows(int count, int width) {
  succeed("awk 'BEGIN { srand(1); for (i = 1; i <= %d; i++) printf \"%%d%%s\", int(rand() * 256) - 128, i %% %d ? "
          "\",\" : \"\\n\" }'"
          " >rows.csv && sed 's/$/,/' rows.csv >rows.inc",
          count * width, width);
}

#endif
