/* How much memory this process can have. */
#ifndef INGOT_ENGINE_ROOM_H
#define INGOT_ENGINE_ROOM_H

#include <stdint.h>

/* The least of the machine's memory with its swap, the limits of the process's cgroups and its own limits. */
int64_t ingot_memory_limit(void);

#endif
