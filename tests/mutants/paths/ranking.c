/* max, min, topk and sort, whose second output holds positions. */
#include "tests/mutants/paths/paths.h"

#include <math.h>
#include <stdlib.h>

/* How ties are broken. Each is sound, unless a stable sort takes another than the first. */
enum { FIRST_TIE, LAST_TIE_FIRST, SCATTERED_TIES };

enum { NO_FAULT, POSITION_IN_BLOCK, POSITION_BY_SEARCH, IGNORES_STABLE, NAN_LAST, IGNORES_SORTED };

typedef struct {
    double value, key;
    uint32_t tie_key;
    int64_t position;
} entry;

typedef struct {
    kv_view input, values, positions;
    int64_t length, results;
    int ties, fault, block;
    bool descending, nan_first, any_order;
} ranking;

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->tie_key < b->tie_key ? -1 : 1;
}

/* Keys are at most float32, so a double has room for NaN beyond infinity. */
static entry entry_at(const ranking *work, int64_t row, int64_t i) {
    double value = kv_view_get(&work->input, row * work->length + i).real;
    double key = fmax(fmin(work->descending ? -value : value, 1e300), -1e300);
    uint32_t tie_keys[] = {(uint32_t)i, ~(uint32_t)i, (uint32_t)i * 2654435761U};
    if (isnan(value))
        key = work->nan_first && work->fault != NAN_LAST ? -INFINITY : INFINITY;
    return (entry){value, key, tie_keys[work->ties], i};
}

static void rank_row(const ranking *work, int64_t row, entry *entries) {
    for (int64_t i = 0; i < work->length; i++)
        entries[i] = entry_at(work, row, i);
    qsort(entries, (size_t)work->length, sizeof *entries, compare_entries);
    for (int64_t i = 0; i < work->results; i++) {
        int64_t index = row * work->results + (work->any_order ? work->results - 1 - i : i);
        if (work->fault == POSITION_BY_SEARCH && i > 0 && entries[i - 1].key == entries[i].key)
            entries[i].position = entries[i - 1].position;
        store(&work->values, index, entries[i].value);
        store(&work->positions, index,
              (double)(work->fault == POSITION_IN_BLOCK ? entries[i].position % work->block
                                                        : entries[i].position));
    }
}

static kv_view by_rows(const keval_call *call, const DLTensor *tensor) {
    kv_view view = view_of(tensor);
    if (tensor->ndim > 0 && tensor->ndim == call->inputs->ndim)
        move_axis_last(&view.layout, axis_of(call));
    return view;
}

/* Numbers: the ties' order, the fault, and its block's length. */
static int ranks(const keval_call *call, const int *numbers) {
    int rank = call->inputs->ndim;
    bool is_extreme = call->op[0] == 'm';
    ranking work = {by_rows(call, call->inputs), by_rows(call, call->outputs),
                    by_rows(call, &call->outputs[1]), .fault = numbers[1], .block = numbers[2]};
    work.length = rank ? call->inputs->shape[axis_of(call)] : 1;
    work.results = rank && !is_extreme ? call->outputs->shape[axis_of(call)] : 1;
    work.ties =
        param_or(call, "stable", 0) && work.fault != IGNORES_STABLE ? FIRST_TIE : numbers[0];
    work.descending = strcmp(call->op, "max") == 0 || param_or(call, "largest", 0) ||
                      param_or(call, "descending", 0);
    work.nan_first = is_extreme || work.descending;
    work.any_order = !param_or(call, "sorted", 1) || work.fault == IGNORES_SORTED;
    entry *entries = calloc((size_t)work.length + 1, sizeof *entries);
    if (!entries)
        return KEVAL_UNAVAILABLE;
    for (int64_t row = 0; row * work.results < count_of(call->outputs); row++)
        rank_row(&work, row, entries);
    free(entries);
    return KEVAL_OK;
}

const path ranking_paths[] = {{"ranks", ranks}, {0}};
