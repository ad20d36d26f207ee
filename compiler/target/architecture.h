/* A machine is a row of numbers here, and a file of the runtime's vector header. */
#ifndef INGOT_TARGET_ARCHITECTURE_H
#define INGOT_TARGET_ARCHITECTURE_H

#include "target/element.h"

/* The register tiles of 8-bit products, as in the runtime's ingot_integer.h. */
typedef struct {
  int registers, panel; /* as for floats */
  int group;            /* terms that one dot product takes */
  ingot_storage term;   /* how it wants those of A */
  int load_cycles;      /* for a factor, as a multiple of a dot product's; 0 on a core that loads while it multiplies */
} IntegerTiles;

typedef struct {
  const char *name;
  const char *extends; /* the architecture whose headers its own add to, or NULL */
  int lanes;           /* floats in a vector */
  int registers;       /* vector registers */
  int panel;           /* the width of a packed panel, in floats: that of the best register tile */
  int64_t cache_bytes; /* the second-level cache that one core can count on */
  IntegerTiles integers;
  bool is_small;     /* it may be a microcontroller, where memory is scarce and there are no cores to share work */
  bool is_bare;      /* it is sure to be one, so no kernel makes tasks */
  bool holds_inputs; /* the arena has a place for the inputs of a single row, which serves others once they are read */
  bool hosted;       /* the code has no vectors of its own, and calls the host's routines: the JIT */
} Architecture;

/* The best first. Ends with a row that has no name. */
extern const Architecture ingot_architectures[];

/* NULL if there is no such name. "native" is the best that this CPU can run. */
const Architecture *ingot_find_architecture(const char *name);

bool ingot_runs_here(const Architecture *architecture);

/* The same with the registers and the panel of its integer tiles, or else with none of those. */
Architecture ingot_for_tiles(const Architecture *architecture, bool of_integers);

/* A register tile: `rows` times `vectors` accumulators. */
typedef struct {
  int rows, vectors;
  double cycles; /* an estimate, for the whole product */
} Tile;

enum { MAX_TILE_ROWS = 12, MAX_TILE_VECTORS = 8 };

bool ingot_tile_fits(const Architecture *architecture, int rows, int vectors);

/* The best tile for a product of [rows, depth] and [depth, columns]. A panel width that is not 0 says that those rows
 * or columns come in panels, which a tile must not straddle unevenly. */
Tile ingot_choose_tile(const Architecture *architecture, int64_t rows, int64_t columns, int64_t depth,
                       int64_t row_panel, int64_t column_panel);

#endif
