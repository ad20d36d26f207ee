/* Cuts a call of a stream into pieces. A piece has a fixed number of hops, of which only the first few need be real,
 * and works on copies of the caller's steps, so that an output may overwrite an input.
 *
 *     status = ingot_stream_begin(&stream, steps);
 *     while (!status && ingot_stream_next(&stream)) status = run(stream.piece, stream.clock);
 */
#ifndef INGOT_STREAM_H
#define INGOT_STREAM_H

#include "ingot_runtime.h"

/* An input or an output. A unit is a step if the stream keeps its rate, and otherwise a hop. */
typedef struct {
  const void *input; /* the caller's array: NULL is silence */
  void *output;      /* or the same for an output: NULL is not wanted */
  void *piece;       /* room for the longest piece */
  void *held;        /* room for a hop, if that has several units */
  size_t bytes;      /* of a unit, or of all of an input that is given for each call */
  int is_per_call;
  uint16_t silence; /* two bytes of it, where a zero point makes those other than zeros */
} ingot_stream_port;

typedef struct {
  ingot_stream_port *ports; /* the inputs, then the outputs */
  int input_count, output_count;
  const size_t *pieces; /* their steps, longest first, and then 0 */
  size_t hop;
  size_t phase;      /* the steps of junk that the first hop starts with */
  size_t capacity;   /* 0 if there is no limit */
  int needs_full;    /* whether every hop of a piece must be real */
  int32_t *position; /* the steps since the reset */
  int32_t *waiting;  /* the same modulo the hop. NULL if calls take whole hops */

  size_t piece;      /* the steps of the piece to run */
  int32_t clock[2];  /* the hops before it, and those in it that are real */
  size_t done, left; /* units of this call */
} ingot_stream;

static inline size_t ingot_stream_units(const ingot_stream *stream) {
  return stream->waiting ? stream->hop : 1;
}

/* The units of a hop that earlier calls have given. */
static inline size_t ingot_stream_held(const ingot_stream *stream) {
  return stream->waiting ? ((size_t)*stream->waiting + stream->phase) % stream->hop : 0;
}

/* Copies `count` units. A NULL source is silence, and a NULL destination takes nothing. */
static inline void ingot_stream_move(const ingot_stream_port *port, void *to, size_t to_unit, const void *from,
                                     size_t from_unit, size_t count) {
  if (!to || !count) return;
  unsigned char *start = (unsigned char *)to + to_unit * port->bytes;
  if (from) ingot_copy(start, (const char *)from + from_unit * port->bytes, count * port->bytes);
  for (size_t byte = 0; !from && byte < count * port->bytes; byte++)
    start[byte] = ((const unsigned char *)&port->silence)[byte % 2];
}

/* An output with larger steps would overtake an input in the same array, so that input moves to the array's end. */
static inline void ingot_stream_make_way(const ingot_stream *stream, ingot_stream_port *input) {
  for (int i = 0; i < stream->output_count; i++) {
    const ingot_stream_port *output = &stream->ports[stream->input_count + i];
    if (!input->input || input->input != output->output || output->bytes <= input->bytes) continue;
    unsigned char *moved = (unsigned char *)output->output + stream->left * (output->bytes - input->bytes);
    for (size_t byte = stream->left * input->bytes; byte-- > 0;)
      moved[byte] = ((const unsigned char *)input->input)[byte];
    input->input = moved;
  }
}

static inline ingot_status ingot_stream_begin(ingot_stream *stream, size_t steps) {
  if (!stream->waiting && steps % stream->hop) return INGOT_ERROR_ARGUMENT;
  if (stream->capacity && steps > stream->capacity - (size_t)*stream->position) return INGOT_ERROR_INDEX;
  stream->left = stream->waiting ? steps : steps / stream->hop;
  stream->done = stream->piece = 0;
  for (ingot_stream_port *input = stream->ports; steps && input < stream->ports + stream->input_count; input++) {
    if (input->is_per_call)
      ingot_stream_move(input, input->piece, 0, input->input, 0, 1);
    else
      ingot_stream_make_way(stream, input);
  }
  for (int i = 0; !*stream->position && i < stream->input_count + stream->output_count; i++)
    ingot_stream_move(&stream->ports[i], stream->ports[i].held, 0, NULL, 0, stream->hop);
  return INGOT_OK;
}

static inline void ingot_stream_advance(ingot_stream *stream, size_t units) {
  size_t steps = stream->waiting ? units : units * stream->hop, room = (size_t)(INT32_MAX - *stream->position);
  *stream->position += (int32_t)(steps < room ? steps : room);
  if (stream->waiting) *stream->waiting = (int32_t)(((size_t)*stream->waiting + units) % stream->hop);
  stream->done += units;
  stream->left -= units;
}

/* The step that completes a hop gets the first of its outputs, and the others wait for the steps after it. */
static inline void ingot_stream_finish_piece(ingot_stream *stream) {
  size_t units = ingot_stream_units(stream), held = ingot_stream_held(stream);
  size_t older = units - 1 - held, last_hop = (size_t)(stream->clock[1] - 1) * units;
  for (int i = 0; i < stream->output_count; i++) {
    const ingot_stream_port *port = &stream->ports[stream->input_count + i];
    ingot_stream_move(port, port->output, stream->done, port->held, held + 1, older);
    ingot_stream_move(port, port->output, stream->done + older, port->piece, 0, last_hop + 1);
    ingot_stream_move(port, port->held, 0, port->piece, last_hop, units);
  }
  ingot_stream_advance(stream, older + last_hop + 1);
}

/* Keeps the steps that complete no hop, and gives outputs that were waiting. */
static inline void ingot_stream_hold(ingot_stream *stream) {
  size_t held = ingot_stream_held(stream);
  for (int i = 0; i < stream->input_count + stream->output_count; i++) {
    const ingot_stream_port *port = &stream->ports[i];
    if (i < stream->input_count)
      ingot_stream_move(port, port->held, held, port->input, stream->done, stream->left);
    else
      ingot_stream_move(port, port->output, stream->done, port->held, held + 1, stream->left);
  }
  ingot_stream_advance(stream, stream->left);
}

/* The longest piece that these hops fill, unless they nearly fill a longer one. */
static inline size_t ingot_stream_choose(const ingot_stream *stream, size_t hops) {
  const size_t *piece = stream->pieces;
  while (piece[1] && piece[0] / stream->hop > hops)
    piece++;
  if (stream->needs_full || piece == stream->pieces || piece[0] == hops * stream->hop) return *piece;
  size_t longer = piece[-1] / stream->hop, spare = longer - hops;
  return spare <= 3 || spare <= longer / 4 ? piece[-1] : *piece;
}

/* Gives out what the last piece has made, and prepares the next. Returns whether there is one. */
static inline int ingot_stream_next(ingot_stream *stream) {
  if (stream->piece) ingot_stream_finish_piece(stream);
  if (!stream->left) return 0;
  size_t units = ingot_stream_units(stream), held = ingot_stream_held(stream), hops = (held + stream->left) / units;
  if (!hops) {
    ingot_stream_hold(stream);
    return 0;
  }
  stream->piece = ingot_stream_choose(stream, hops);
  size_t room = stream->piece / stream->hop, real = hops < room ? hops : room;
  stream->clock[0] = (int32_t)(((size_t)*stream->position + stream->phase) / stream->hop);
  stream->clock[1] = (int32_t)real;
  for (const ingot_stream_port *input = stream->ports; input < stream->ports + stream->input_count; input++) {
    if (input->is_per_call) continue;
    ingot_stream_move(input, input->piece, 0, input->held, 0, held);
    ingot_stream_move(input, input->piece, held, input->input, stream->done, real * units - held);
    for (size_t hop = real; hop < room; hop++) /* junk like the real steps gives no infinity that they do not */
      ingot_stream_move(input, input->piece, hop * units, input->piece, (real - 1) * units, units);
  }
  return 1;
}

#endif
