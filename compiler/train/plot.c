/* Draws the loss against the step. The only text that comes from the script is the model's name, a C identifier. */
#include "train/plot.h"

#include "base/text.h"
#include "data/output.h"

#include <math.h>

enum { WIDTH = 720, HEIGHT = 420, LEFT = 76, RIGHT = WIDTH - 36, TOP = 48, BOTTOM = HEIGHT - 52 };

/* From `first` to `last` times the spacing of its ticks. On a logarithmic axis those are exponents. */
typedef struct {
  double first, last, spacing;
  bool logarithmic;
} Axis;

typedef struct {
  const char *name, *colour;
  const Curve *curve;
} Series;

typedef struct {
  Text text;
  Axis steps, losses;
} Plot;

/* About five ticks at round numbers, no closer than `finest`. */
static Axis axis_over(double low, double high, double finest) {
  double rough = fmax((high - low) / 6, finest), unit = pow(10, floor(log10(rough))), digit = rough / unit;
  double spacing = unit * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10), first = floor(low / spacing);
  return (Axis){first, fmax(ceil(high / spacing), first + 1), spacing, false};
}

/* Logarithmic where the losses span more than a factor of 30. */
static Axis loss_axis(const Series *series, int count) {
  double low = INFINITY, high = -INFINITY;
  for (int s = 0; s < count; s++)
    for (int i = 0; i < ingot_curve_count(series[s].curve); i++) {
      low = fmin(low, ingot_curve_mean(series[s].curve, i).loss);
      high = fmax(high, ingot_curve_mean(series[s].curve, i).loss);
    }
  if (low > high) return axis_over(0, 1, 0);
  if (low <= 0 || high <= 30 * low) return axis_over(low, high, fmax(1e-4 * fabs(high), 1e-30));
  Axis axis = axis_over(log10(low), log10(high), 1);
  axis.logarithmic = true;
  return axis;
}

static double place(const Axis *axis, double value, double from, double to) {
  double ticks = (axis->logarithmic ? log10(value) : value) / axis->spacing;
  return from + (to - from) * (ticks - axis->first) / (axis->last - axis->first);
}

static double x_of(const Plot *plot, double step) {
  return place(&plot->steps, step, LEFT, RIGHT);
}

static double y_of(const Plot *plot, double loss) {
  return place(&plot->losses, loss, BOTTOM, TOP);
}

static double tick_value(const Axis *axis, int index) {
  double value = (axis->first + index) * axis->spacing;
  return axis->logarithmic ? pow(10, value) : value;
}

static void label(Plot *plot, double x, double y, const char *anchor, const char *colour, const char *words) {
  ingot_append(&plot->text, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n", x, y, anchor,
               colour, words);
}

static void draw_axes(Plot *plot) {
  Context *context = plot->text.context;
  for (int i = 0; i <= plot->steps.last - plot->steps.first; i++) {
    double step = tick_value(&plot->steps, i), x = x_of(plot, step);
    ingot_append(&plot->text, "<path d=\"M%.1f %dV%d\" stroke=\"#e4e4e4\"/>\n", x, TOP, BOTTOM);
    label(plot, x, BOTTOM + 18, "middle", "#555", ingot_format(context, "%.0f", step));
  }
  for (int i = 0; i <= plot->losses.last - plot->losses.first; i++) {
    double loss = tick_value(&plot->losses, i), y = y_of(plot, loss);
    ingot_append(&plot->text, "<path d=\"M%d %.1fH%d\" stroke=\"#e4e4e4\"/>\n", LEFT, y, RIGHT);
    label(plot, LEFT - 8, y + 4, "end", "#555", ingot_format(context, "%g", loss));
  }
  label(plot, 0.5 * (LEFT + RIGHT), HEIGHT - 12, "middle", "#222", "step");
}

/* A curve of few points gets a dot at each, so that a single one shows too. */
static void draw_series(Plot *plot, const Series *series) {
  int count = ingot_curve_count(series->curve);
  ingot_append(&plot->text, "<polyline id=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"1.5\" points=\"",
               series->name, series->colour);
  for (int i = 0; i < count; i++) {
    CurvePoint point = ingot_curve_mean(series->curve, i);
    ingot_append(&plot->text, "%s%.1f,%.1f", i ? " " : "", x_of(plot, point.step), y_of(plot, point.loss));
  }
  ingot_append(&plot->text, "\"/>\n");
  for (int i = 0; i < count && count <= 40; i++) {
    CurvePoint point = ingot_curve_mean(series->curve, i);
    ingot_append(&plot->text, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\" fill=\"%s\"/>\n", x_of(plot, point.step),
                 y_of(plot, point.loss), series->colour);
  }
}

void ingot_write_plot(const Training *training) {
  const History *history = &training->history;
  const Series series[] = {{"training", "#1f6fb2", &history->losses},
                           {"validation", "#c9601b", &history->validation_losses}};
  int count = history->validation_losses.samples ? 2 : 1;
  Plot plot = {{.context = training->context}, axis_over(0, (double)history->step, 1), loss_axis(series, count)};
  ingot_append(&plot.text,
               "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" font-family=\"sans-serif\""
               " font-size=\"13\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
               WIDTH, HEIGHT, WIDTH);
  label(&plot, LEFT, TOP - 16, "start", "#222",
        ingot_format(training->context, "Loss of %s", training->model->description->name));
  draw_axes(&plot);
  for (int s = 0; s < count; s++) {
    draw_series(&plot, &series[s]);
    label(&plot, RIGHT - 80 * (count - 1 - s), TOP - 16, "end", series[s].colour, series[s].name);
  }
  if (history->best_step)
    ingot_append(&plot.text,
                 "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"6\" fill=\"none\" stroke=\"#222\"><title>best</title></circle>\n",
                 x_of(&plot, (double)history->best_step), y_of(&plot, history->best_loss));
  ingot_append(&plot.text, "</svg>\n");
  Output *output = ingot_output_open(training->context, training->options.plot);
  ingot_output_write(training->context, output, plot.text.bytes, plot.text.size);
  ingot_output_commit(training->context, output);
}
