/* Which bytes are taken at which steps. */
#ifndef INGOT_LOWER_OCCUPANCY_H
#define INGOT_LOWER_OCCUPANCY_H

#include "base/context.h"

typedef struct Occupancy Occupancy;

Occupancy *ingot_occupancy_new(Context *context, int steps);

/* Takes the lowest run of bytes that is free from step `first` to before `end`, and gives its offset. */
int64_t ingot_occupy(Occupancy *occupancy, int first, int end, int64_t bytes);

#endif
