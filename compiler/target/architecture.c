/* The table of architectures, and the register tiles that suit them. */
#include "target/architecture.h"

#include <math.h>
#include <string.h>

const Architecture ingot_architectures[] = {
    {"avx512-vnni", "avx512", .lanes = 16, .registers = 32, .panel = 64, .cache_bytes = 1 << 20,
     .integers = {30, 64, 4, INGOT_U8, 0}},
    {"avx512", .lanes = 16, .registers = 32, .panel = 64, .cache_bytes = 1 << 20,
     .integers = {22, 32, 2, INGOT_I16, 0}},
    {"avx2", .lanes = 8, .registers = 16, .panel = 16, .cache_bytes = 1 << 19, .integers = {16, 16, 2, INGOT_I16, 0}},
    {"sse2", .lanes = 4, .registers = 16, .panel = 16, .cache_bytes = 1 << 18, .integers = {16, 8, 2, INGOT_I16, 0}},
    {"wasm", .lanes = 4, .registers = 16, .panel = 16, .cache_bytes = 1 << 18, .integers = {16, 8, 2, INGOT_I16, 0}},
    {"neon", .lanes = 4, .registers = 32, .panel = 16, .cache_bytes = 1 << 19, .integers = {22, 16, 4, INGOT_I8, 0}},
    {"portable", .lanes = 1, .registers = 22, .panel = 4, .cache_bytes = 1 << 18, .integers = {12, 4, 1, INGOT_I8, 1},
     .is_small = true},
    {"cortex-m4", "portable", .lanes = 1, .registers = 22, .panel = 4, .cache_bytes = 1 << 18,
     .integers = {8, 4, 4, INGOT_I8, 2}, .is_small = true, .is_bare = true},
    {"cortex-m55", .lanes = 4, .registers = 8, .panel = 8, .cache_bytes = 1 << 18, .integers = {4, 4, 16, INGOT_I8, 1},
     .is_small = true, .is_bare = true},
    {0},
};

bool ingot_runs_here(const Architecture *architecture) {
  const char *name = architecture->name;
#if defined(__x86_64__)
  if (!strcmp(name, "avx512-vnni") && !__builtin_cpu_supports("avx512vnni")) return false;
  if (!strncmp(name, "avx512", strlen("avx512")))
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (!strcmp(name, "avx2")) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (!strcmp(name, "sse2")) return true;
#elif defined(__aarch64__)
  if (!strcmp(name, "neon")) return true;
#endif
  return !strcmp(name, "portable");
}

const Architecture *ingot_find_architecture(const char *name) {
  for (const Architecture *architecture = ingot_architectures; architecture->name; architecture++)
    if (strcmp(name, "native") ? !strcmp(architecture->name, name) : ingot_runs_here(architecture)) return architecture;
  return NULL;
}

Architecture ingot_for_tiles(const Architecture *architecture, bool of_integers) {
  Architecture result = *architecture;
  if (of_integers) {
    result.registers = result.integers.registers;
    result.panel = result.integers.panel;
  } else {
    result.integers = (IntegerTiles){0};
  }
  return result;
}

/* Beside the accumulators, the shorter side of the tile stays in registers while the longer passes through two. */
bool ingot_tile_fits(const Architecture *architecture, int rows, int vectors) {
  return rows * vectors + ingot_min(rows, vectors) + 2 <= architecture->registers;
}

/* A core starts two loads and two multiply-adds in a cycle, and a multiply-add takes four. B streams from the
 * second-level cache, while a line of A serves many terms, so a tall tile is better than a wide one. */
static double tile_cycles(const Architecture *architecture, int64_t rows, int64_t vectors, int64_t depth) {
  if (!rows || !vectors) return 0;
  double products = (double)(rows * vectors), loads = (double)(rows + vectors);
  int load_cycles = architecture->integers.load_cycles;
  if (load_cycles) return (double)depth * (products + load_cycles * loads + 1) + products + 10;
  return (double)depth * (fmax(fmax(products, loads) / 2, 4) + (double)vectors / 6 + (double)rows / 24) + products + 10;
}

static double strip_cycles(const Architecture *architecture, int64_t rows, int tile_rows, int64_t vectors,
                           int64_t depth) {
  int64_t whole = rows / tile_rows;
  return (double)whole * tile_cycles(architecture, tile_rows, vectors, depth) +
         tile_cycles(architecture, rows % tile_rows, vectors, depth);
}

Tile ingot_choose_tile(const Architecture *architecture, int64_t rows, int64_t columns, int64_t depth,
                       int64_t row_panel, int64_t column_panel) {
  int64_t vectors = ingot_ceil_div(columns, architecture->lanes);
  Tile best = {.cycles = INFINITY};
  for (int wide = 1; wide <= ingot_min(vectors, MAX_TILE_VECTORS); wide++) {
    int64_t width = (int64_t)wide * architecture->lanes, whole = vectors / wide;
    if (column_panel && wide < vectors && width % column_panel && column_panel % width) continue;
    for (int high = 1; high <= ingot_min(rows, MAX_TILE_ROWS) && ingot_tile_fits(architecture, high, wide); high++) {
      if (row_panel % high) continue;
      double cycles = (double)whole * strip_cycles(architecture, rows, high, wide, depth) +
                      strip_cycles(architecture, rows, high, vectors % wide, depth);
      if (cycles < best.cycles) best = (Tile){high, wide, cycles};
    }
  }
  return best;
}
