/* A sort is a topk that keeps everything. Both are stable, rank NaN above all else and take -0 for
 * +0. Time is linear in the row's length, and memory in the output's. */
#include "kernels/builtin/sort.h"

#include "kernels/builtin/drivers/rows.h"

#include <math.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
enum { FEW = 48 /* are sorted faster by insertion */, SHORT_LIST = 16 };

#define TOP_BIT (UINT64_C(1) << 63)

/* A lane is held in the high bits, so that both widths have their sign in one place. */
typedef struct {
    uint64_t lane;
    int64_t index;
} entry;

typedef struct {
    int shift;         /* from a lane to the high bits */
    uint64_t infinity; /* as held, or 0 for integers */
    uint64_t flip;
} ordering;

static ordering ordering_of(kv_dtype dtype, bool descending) {
    bool is_wide = kv_lane_size(dtype) == 8, is_signed = kv_dtypes[dtype].dlpack.code != kDLUInt;
    uint64_t infinity =
        is_wide ? kv_double_bits(INFINITY) : (uint64_t)kv_float_bits(INFINITY) << 32;
    return (ordering){is_wide ? 0 : 32, kv_dtypes[dtype].is_float ? infinity : 0,
                      (is_signed ? TOP_BIT : 0) ^ (descending ? UINT64_MAX : 0)};
}

/* What comes earlier has a smaller key. Every NaN has the key of the usual quiet one. */
KV_INLINE uint64_t key_of(entry item, ordering order) {
    if (!order.infinity)
        return item.lane ^ order.flip;
    uint64_t size = item.lane & ~TOP_BIT, sign = -(item.lane >> 63);
    uint64_t nan = order.infinity | order.infinity >> 1;
    return (size > order.infinity ? nan : (size ^ sign) - sign) ^ order.flip;
}

/* Into `count` sorted entries, which have room for one more. */
KV_INLINE void insert(entry *items, int64_t count, entry item, ordering order) {
    int64_t place = count;
    for (; place > 0 && key_of(items[place - 1], order) > key_of(item, order); place--)
        items[place] = items[place - 1];
    items[place] = item;
}

static void sort_by_insertion(entry *items, int64_t count, ordering order) {
    for (int64_t i = 1; i < count; i++)
        insert(items, i, items[i], order);
}

static void sort_by_digit(const entry *from, int64_t count, ordering order, int shift, entry *to) {
    int64_t places[DIGITS + 1] = {0};
    for (int64_t i = 0; i < count; i++)
        places[(key_of(from[i], order) >> shift) % DIGITS + 1]++;
    for (int digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (int64_t i = 0; i < count; i++)
        to[places[(key_of(from[i], order) >> shift) % DIGITS]++] = from[i];
}

/* The entries that may still be among the first, and as much room again to sort them in. */
typedef struct {
    ordering order;
    entry *items, *spare;
    int64_t count, capacity;
} candidates;

/* A radix sort, which skips the digits that all keys share. */
static void sort_candidates(candidates *list) {
    if (list->count <= FEW) {
        sort_by_insertion(list->items, list->count, list->order);
        return;
    }
    uint64_t first = key_of(list->items[0], list->order), varying = 0;
    for (int64_t i = 1; i < list->count; i++)
        varying |= key_of(list->items[i], list->order) ^ first;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        entry *sorted = list->spare;
        sort_by_digit(list->items, list->count, list->order, shift, sorted);
        list->spare = list->items;
        list->items = sorted;
    }
}

KV_INLINE uint64_t held_lane(const void *lanes, int64_t index, ordering order) {
    uint64_t wide;
    uint32_t narrow;
    if (order.shift) {
        memcpy(&narrow, (const uint32_t *)lanes + index, sizeof narrow);
        return (uint64_t)narrow << 32;
    }
    memcpy(&wide, (const uint64_t *)lanes + index, sizeof wide);
    return wide;
}

/* Gives the worst key that may still be among the first k. A short list is kept sorted and cut to k
 * at each step, and a longer one whenever it fills. */
static uint64_t admit(candidates *list, entry item, int64_t k, uint64_t worst) {
    if (k <= SHORT_LIST) {
        insert(list->items, list->count, item, list->order);
        list->count = kv_min(list->count + 1, k);
        return list->count < k ? worst : key_of(list->items[k - 1], list->order);
    }
    if (list->count == list->capacity) {
        sort_candidates(list);
        list->count = k;
        worst = key_of(list->items[k - 1], list->order);
    }
    list->items[list->count++] = item;
    return worst;
}

static void gather_candidates(kv_kernel_row *row, candidates *list, int64_t k) {
    ordering order = list->order;
    uint64_t worst = UINT64_MAX;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const void *lanes = kv_row_read(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++) {
            entry item = {held_lane(lanes, i, order), at + i};
            if (key_of(item, order) <= worst)
                worst = admit(list, item, k, worst);
        }
    }
}

static void write_output(kv_kernel_row *row, int output, const candidates *list) {
    size_t lane_size = row->outputs[output].lane_size;
    int64_t k = row->output_lengths[output];
    for (int64_t at = 0; at < k; at += KV_CHUNK) {
        const entry *items = list->items + at;
        void *out = kv_row_target(row, output, at);
        for (int64_t i = 0, count = kv_min(KV_CHUNK, k - at); i < count; i++) {
            int64_t value = (int64_t)items[i].lane >> list->order.shift;
            kv_set_lane(out, lane_size, i, (uint64_t)(output ? items[i].index : value));
        }
        kv_row_write(row, output, at, out);
    }
}

/* The outputs' length is k. */
static void sort_row(kv_kernel_row *row) {
    int64_t k = row->output_lengths[0], capacity = kv_min(row->length, 2 * k + 8);
    entry *memory = kv_row_scratch(row, 2 * (size_t)capacity * sizeof *memory);
    if (!memory)
        return;
    ordering order = ordering_of(row->task->dtype, row->task->params[1].value != 0);
    candidates list = {order, memory, memory + capacity, 0, capacity};
    gather_candidates(row, &list, k);
    sort_candidates(&list);
    for (int output = 0; output < row->task->call->output_count; output++)
        write_output(row, output, &list);
}

const kv_kernel kv_sort_kernels[] = {
    {"sort", &kv_axis_driver, KV_NUMBERS, .real_row = sort_row, .integer_row = sort_row,
     .params = {"axis", "descending"}, .outputs = {KV_VALUES, KV_INDICES}},
    {"topk", &kv_axis_driver, KV_NUMBERS, .real_row = sort_row, .integer_row = sort_row,
     .params = {"axis", "largest"}, .outputs = {KV_VALUES, KV_INDICES}},
    {0},
};
