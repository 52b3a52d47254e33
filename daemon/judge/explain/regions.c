#include "daemon/judge/explain/regions.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/definition/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_SLICES = 4096, FEWEST_TO_POOL = 16, FEWEST_WRONG = 3 };

/* In spreads. */
static const double far_off = 100, noisy = 4, quiet = 2;

/* The elements at one position of an axis, or at a few where the axis is long. */
typedef struct {
    double count, squares, wrong;
} slice;

typedef struct {
    const kv_shape *shape;
    int64_t widths[KV_MAX_RANK]; /* of a slice */
    slice slices[KV_MAX_RANK][MOST_SLICES];
    int drawn[2]; /* the axes that the map shows, or -1 */
    slice cells[KV_MAP_SIDE][KV_MAP_SIDE];
    char names[KV_MAX_RANK][KV_AXIS_NAME_SIZE];
} survey;

static void add(slice *total, slice part) {
    *total = (slice){total->count + part.count, total->squares + part.squares,
                     total->wrong + part.wrong};
}

static slice judge_element(const kv_derived *output, int64_t i, double actual) {
    double value = output->values[i], error = actual == value ? 0 : fabs(actual - value);
    if (isnan(value))
        return (slice){0};
    if (!(error <= (output->limits ? output->limits[i] : 0)))
        return (slice){1, far_off * far_off, 1};
    double scaled =
        output->limits && output->spreads[i] > 0 ? fmin(error / output->spreads[i], far_off) : 0;
    return (slice){1, scaled * scaled, 0};
}

static int64_t cell_of(const survey *self, int side, const int64_t *index) {
    int axis = self->drawn[side];
    return axis < 0 ? 0 : index[axis] / kv_divide_up(self->shape->extents[axis], KV_MAP_SIDE);
}

static void measure(survey *self, const kv_comparison *comparison) {
    const kv_derived *output = kv_derived_output(&comparison->operands);
    int64_t index[KV_MAX_RANK] = {0};
    for (int64_t i = 0; i < output->elements; i++) {
        slice own = judge_element(output, i, kv_view_get(&comparison->output, i).real);
        for (int axis = 0; axis < self->shape->rank; axis++)
            add(&self->slices[axis][index[axis] / self->widths[axis]], own);
        add(&self->cells[cell_of(self, 0, index)][cell_of(self, 1, index)], own);
        for (int axis = self->shape->rank - 1;
             axis >= 0 && ++index[axis] == self->shape->extents[axis]; axis--)
            index[axis] = 0;
    }
}

static void name_axes(survey *self, const kv_operands *operands) {
    kv_axes axes;
    int labels[KV_MAX_RANK];
    kv_axes_of(&axes, operands->spec->op);
    kv_label_output(operands->spec, &axes, operands->output, labels);
    self->drawn[0] = self->drawn[1] = -1;
    for (int axis = 0; axis < self->shape->rank; axis++) {
        self->widths[axis] = kv_divide_up(self->shape->extents[axis], MOST_SLICES);
        if (labels[axis] == KV_FIXED)
            kv_text_append(self->names[axis], KV_AXIS_NAME_SIZE, "axis %d", axis);
        else
            kv_text_append(self->names[axis], KV_AXIS_NAME_SIZE, "%s", axes.names[labels[axis]]);
        if (self->shape->extents[axis] > 1) {
            self->drawn[0] = self->drawn[1];
            self->drawn[1] = axis;
        }
    }
}

static void draw_map(const survey *self, kv_error_map *map) {
    for (int side = 0; side < 2; side++) {
        int axis = self->drawn[side];
        int64_t extent = axis < 0 ? 1 : self->shape->extents[axis];
        map->sides[side].width = kv_divide_up(extent, KV_MAP_SIDE);
        map->sides[side].cells = (int)kv_divide_up(extent, map->sides[side].width);
        memcpy(map->sides[side].axis, axis < 0 ? (char[KV_AXIS_NAME_SIZE]){""} : self->names[axis],
               KV_AXIS_NAME_SIZE);
    }
    for (int i = 0; i < KV_MAP_SIDE; i++)
        for (int j = 0; j < KV_MAP_SIDE; j++)
            map->cells[i][j] =
                (uint8_t)lrint(sqrt(self->cells[i][j].squares / fmax(self->cells[i][j].count, 1)));
}

static bool is_wrong(const slice *part) {
    return part->wrong > 0 ||
           (part->count >= FEWEST_TO_POOL && part->squares > noisy * noisy * part->count);
}

/* The span from the first wrong slice to the last, if most within are wrong and all outside is
 * right. */
static bool find_span(const survey *self, int axis, int64_t *span) {
    const slice *slices = self->slices[axis];
    int64_t count = kv_divide_up(self->shape->extents[axis], self->widths[axis]), first = count,
            end = 0, wrong = 0;
    slice parts[2] = {0};
    for (int64_t i = 0; i < count; i++)
        if (is_wrong(&slices[i])) {
            first = kv_min(first, i);
            end = i + 1;
            wrong++;
        }
    for (int64_t i = 0; i < count; i++)
        add(&parts[i >= first && i < end], slices[i]);
    span[0] = first * self->widths[axis];
    span[1] = kv_min(end * self->widths[axis], self->shape->extents[axis]);
    return 2 * wrong > end - first && wrong > 0 && parts[0].count >= FEWEST_WRONG &&
           parts[1].count >= FEWEST_WRONG && parts[1].wrong != 1 &&
           parts[0].squares <= quiet * quiet * parts[0].count;
}

static void describe_span(const survey *self, int axis, const int64_t *span, char *text,
                          size_t size) {
    const char *name = self->names[axis];
    kv_text_append(text, size, "%s", *text ? " and " : "");
    if (span[1] == self->shape->extents[axis])
        kv_text_append(text, size, "%s >= %" PRId64, name, span[0]);
    else if (span[1] == span[0] + 1)
        kv_text_append(text, size, "%s = %" PRId64, name, span[0]);
    else if (span[0] == 0)
        kv_text_append(text, size, "%s < %" PRId64, name, span[1]);
    else
        kv_text_append(text, size, "%" PRId64 " <= %s < %" PRId64, span[0], name, span[1]);
}

void kv_diagnose_region(const kv_comparison *comparison, kv_result *result) {
    survey *self = kv_allocate(1, sizeof *self);
    char spans[200] = "";
    int64_t span[2];
    self->shape = &comparison->output.layout.shape;
    name_axes(self, &comparison->operands);
    measure(self, comparison);
    draw_map(self, &result->error_map);
    for (int axis = 0; axis < self->shape->rank; axis++)
        if (find_span(self, axis, span))
            describe_span(self, axis, span, spans, sizeof spans);
    if (*spans)
        kv_result_diagnose(result, "wrong_region", "only %s is wrong", spans);
    free(self);
}
