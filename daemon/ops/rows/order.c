/* topk and sort. Where ties, or topk's `sorted`, leave a choice, the reference makes the one that
 * the kernel made, as far as that was right. */
#include "daemon/base/memory.h"
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/row.h"

#include <stdlib.h>

typedef struct {
    int64_t key, position;
} ranked;

typedef struct {
    kv_row *row;
    int64_t length, count; /* of the row, and of its results */
    bool descending, is_sorted, is_stable;
    ranked *order;
    bool *taken;     /* by position */
    int64_t *chosen; /* each result's position */
} ranking;

static uint64_t working_bytes(const kv_spec *spec) {
    kv_rows rows = kv_rows_of(spec->inputs);
    size_t each = 2 * sizeof(ranked) + sizeof(bool) + sizeof(int64_t); /* qsort copies the order */
    return (uint64_t)(kv_min(rows.count, KV_MOST_CHUNKS_AT_ONCE) * rows.length) * each;
}

static int64_t key_at(const ranking *work, int64_t position) {
    int64_t key = kv_row_key(work->row, position);
    return work->descending ? ~key : key;
}

static int compare_ranked(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* The position that the kernel gave for a result, if it is one and is still free; else -1. */
static int64_t claimed_position(const ranking *work, int64_t result) {
    const kv_operands *operands = work->row->operands;
    const kv_view *indices = &operands->tensors[operands->spec->input_count + 1];
    if (work->is_stable || !indices->storage)
        return -1;
    int64_t position = kv_view_get(indices, kv_row_output_index(work->row, result)).integer;
    return position >= 0 && position < work->length && !work->taken[position] ? position : -1;
}

/* Unsorted, any result may be any of the best, but only so many may tie with the last of those. */
static void accept_claims(ranking *work) {
    int64_t last_key = work->order[work->count - 1].key, ties_left = 0;
    for (int64_t i = 0; i < work->count; i++)
        ties_left += work->order[i].key == last_key;
    for (int64_t i = 0; i < work->count; i++) {
        int64_t position = claimed_position(work, i),
                key = position < 0 ? 0 : key_at(work, position);
        bool is_right = position >= 0 && (work->is_sorted   ? key == work->order[i].key
                                          : key == last_key ? ties_left-- > 0
                                                            : key < last_key);
        work->chosen[i] = is_right ? position : -1;
        if (is_right)
            work->taken[position] = true;
    }
}

static void fill_gaps(ranking *work) {
    for (int64_t i = 0, next = 0; i < work->count; i++) {
        if (work->chosen[i] >= 0)
            continue;
        while (work->taken[work->order[next].position] ||
               (work->is_sorted && work->order[next].key != work->order[i].key))
            next++;
        work->chosen[i] = work->order[next++].position;
    }
}

static bool param_is(const kv_spec *spec, const char *name, bool value) {
    int index = kv_op_param_index(spec->op, name);
    return index >= 0 && (spec->params[index].integer != 0) == value;
}

/* The position of each of the row's results, for the caller to free. */
static int64_t *choose_positions(kv_row *row) {
    const kv_spec *spec = row->operands->spec;
    size_t length = (size_t)row->rows.length;
    ranking work = {row,
                    row->rows.length,
                    row->result_count,
                    param_is(spec, "largest", true) || param_is(spec, "descending", true),
                    !param_is(spec, "sorted", false),
                    param_is(spec, "stable", true),
                    kv_allocate(length, sizeof(ranked)),
                    kv_allocate(length, sizeof(bool)),
                    kv_allocate((size_t)row->result_count, sizeof(int64_t))};
    for (int64_t i = 0; i < work.length; i++)
        work.order[i] = (ranked){key_at(&work, i), i};
    qsort(work.order, length, sizeof(ranked), compare_ranked);
    accept_claims(&work);
    fill_gaps(&work);
    free(work.order);
    free(work.taken);
    return work.chosen;
}

static void screen(kv_row *row, kv_row_output *output) {
    int64_t *chosen = choose_positions(row);
    for (int64_t i = 0; i < row->result_count; i++)
        kv_output_number(output, kv_row_output_index(row, i),
                         row->operands->output == 0 ? kv_view_get(&row->line, chosen[i])
                                                    : kv_number_integer(chosen[i]));
    free(chosen);
}

const kv_reference kv_order_reference = {KV_PICKED_BY(screen), .working_bytes = working_bytes};
