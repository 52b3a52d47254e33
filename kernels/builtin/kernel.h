/* What the drivers and the kernels know of each other.
 *
 * Kernels compute on lanes of four types: float, double, int32_t and int64_t. A dtype's lane type
 * is the narrowest of its kind that holds it, or for uint64 its bits. Drivers are compiled once,
 * and own shapes, strides, tails and the conversions to and from lanes. Kernels are compiled per
 * instruction set and lane width. */
#pragma once

#include "kernels/tensor/dtype.h"

enum {
    KV_KERNEL_INPUTS = 3,
    KV_KERNEL_OUTPUTS = 3,
    KV_KERNEL_PARAMS = 2,
    KV_GROUP = 32,          /* blocks are padded to a multiple of this: two of the widest vectors */
    KV_CHUNK = 2048,        /* the most elements in a block */
    KV_PART_SIZE = 1 << 16, /* elements in a part */
    KV_TILE_ROWS = 6,       /* of the matrix product that is held in registers */
    KV_TILE_DEPTH = 256,
    KV_TAP_GROUP = 4 * KV_GROUP
};

typedef struct kv_kernel kv_kernel;
typedef struct kv_kernel_task kv_kernel_task;
typedef struct kv_kernel_row kv_kernel_row;
typedef struct kv_kernel_band kv_kernel_band;

/* Consecutive elements of an elementwise op or a sampler, each tensor in its own lane type.
 * Promoted inputs are in that of the task's dtype. The output may be the same lanes as an input. */
typedef struct {
    const kv_kernel_task *task;
    const void *inputs[KV_KERNEL_INPUTS];
    void *output;
    int64_t first; /* the row-major index of the first element: a multiple of KV_GROUP */
    int64_t count; /* a multiple of KV_GROUP */
} kv_kernel_block;

typedef void kv_block_function(const kv_kernel_block *block);
typedef void kv_row_function(kv_kernel_row *row);
typedef void kv_band_function(kv_kernel_band *band);

/* A matrix product in lanes, a strip of KV_TILE_ROWS rows at a time. */
typedef struct {
    int64_t columns; /* in a panel */

    /* Copies a row of the right matrix, a whole number of panels long, to its place in each. */
    void (*pack)(const void *row, int64_t panel_count, int64_t k, int64_t depth, void *panels);

    /* Adds strip x panels to `sums`. The rows of `strip` lie KV_TILE_DEPTH apart, and those of
     * `sums` are as long as all the panels are wide.
     */
    void (*multiply)(const void *strip, const void *panels, int64_t panel_count, int64_t depth,
                     void *sums);

    /* Adds the products of two vectors' first `count` lanes to one lane. */
    void (*dot)(const void *left, const void *right, int64_t count, void *sum);
} kv_multiplier;

/* A convolution's window on one channel. Its weights and its one bias are lanes. */
typedef struct {
    int64_t count;
    const int64_t *offsets;
    const void *weights, *bias;
} kv_taps;

/* Sets each sum to the bias plus the weighted lanes at its offsets. It may round `count` up to a
 * multiple of KV_TAP_GROUP. */
typedef void kv_tap_function(const kv_taps *taps, const void *lanes, int64_t count, void *sums);

/* A softmax over scores that arrive a block at a time. */
typedef struct {
    double peak;  /* of the scores so far */
    double total; /* of e^(score - peak) */
} kv_running_softmax;

/* One query's products with a block of keys. The lanes run on to the end of their last vector. */
typedef struct {
    void *scores, *weights;
    const void *bias;   /* or NULL */
    int64_t count;      /* of the keys */
    int64_t first, end; /* those that the query sees */
    double scale, softcap;
} kv_score_block;

/* What attention needs beside the matrix product. */
typedef struct {
    /* Adds a block to the softmax, and sets its weights. Gives what the earlier ones shrink by. */
    double (*weigh)(const kv_score_block *block, kv_running_softmax *softmax);

    /* Multiplies whole vectors of lanes in place. */
    void (*rescale)(void *lanes, int64_t count, double factor);
} kv_weigher;

/* Runs the ops of one shape. */
typedef struct {
    int min_inputs, max_inputs;

    /* The dtype that the op runs in, or KV_NO_DTYPE if the call's dtypes don't go together. */
    kv_dtype (*choose_dtype)(const kv_kernel *kernel, const keval_call *call);

    int64_t (*count_parts)(const kv_kernel_task *task);
    int (*run_part)(const kv_kernel_task *task, int64_t part);
} kv_driver;

extern const kv_driver kv_sampler_driver, kv_unary_driver, kv_binary_driver, kv_ternary_driver;
extern const kv_driver kv_comparison_driver; /* binary, and its kernels write bools as bytes */
extern const kv_driver kv_axis_driver, kv_norm_driver, kv_fused_row_driver, kv_loss_driver;
extern const kv_driver kv_matmul_driver, kv_conv2d_driver, kv_attention_driver;

/* What an output holds. */
typedef enum { KV_VALUES = 1, KV_INDICES } kv_output_kind;

/* An op at one lane width. Its driver decides which of the functions it has. */
struct kv_kernel {
    const char *name; /* NULL ends a table */
    const kv_driver *driver;
    unsigned dtypes; /* that it runs in */
    kv_block_function *real, *integer;
    kv_block_function *halves; /* optional: takes and gives 16-bit floats as they are stored */
    kv_row_function *real_row, *integer_row;
    kv_band_function *real_band, *integer_band; /* optional: the same, down many columns at once */
    const kv_multiplier *real_multiplier, *integer_multiplier;
    const kv_weigher *weigher;
    kv_tap_function *sum_taps;
    double (*row_loss)(kv_kernel_row *row, int64_t target);
    const char *params[KV_KERNEL_PARAMS];
    unsigned index_inputs; /* a bit for each input that is int32 or int64 whatever the dtype */

    /* Left out, there is one, of values. A call may do without any but the first. */
    kv_output_kind outputs[KV_KERNEL_OUTPUTS];
};

/* Between packed elements and lanes. Both are NULL for a dtype that is its own lane type. */
typedef void kv_convert_function(const void *restrict from, int64_t count, void *restrict to);
typedef struct {
    kv_convert_function *widen, *narrow;
} kv_converter;

/* All that is compiled for one instruction set. */
typedef struct {
    const kv_converter *converters;                   /* by dtype */
    const kv_kernel *const *lanes32, *const *lanes64; /* tables, up to a NULL */
} kv_kernel_set;

/* A call, with its names looked up. */
struct kv_kernel_task {
    const keval_call *call;
    const kv_kernel *kernel;
    const kv_kernel_set *set;
    kv_dtype dtype, output_dtype; /* that the op runs in, and of the first output */
    bool on_halves;               /* the kernel's `halves` serves, so nothing is converted */
    keval_param params[KV_KERNEL_PARAMS]; /* in the kernel's order */
};

/* False if the set has no kernel for the call. */
bool kv_task_resolve(kv_kernel_task *task, const kv_kernel_set *set, const keval_call *call);

/* For a driver's own params: the call has all of its op's. */
keval_param kv_task_param(const kv_kernel_task *task, const char *name);

/* A choose_dtype: the first input's, if every tensor shares its lanes or is an input of indices. */
kv_dtype kv_choose_shared_lanes(const kv_kernel *kernel, const keval_call *call);

/* A task that casts blocks of `from` to the dtype that `task` runs in. */
kv_kernel_task kv_task_cast_for(const kv_kernel_task *task, kv_dtype from);

static inline kv_block_function *kv_task_block_function(const kv_kernel_task *task) {
    if (task->on_halves)
        return task->kernel->halves;
    return kv_dtypes[task->dtype].is_float ? task->kernel->real : task->kernel->integer;
}

/* Rounds up in a way that tells the compiler that a loop needs no tail. */
static inline int64_t kv_in_whole_groups(int64_t count) {
    return (count + KV_GROUP - 1) & -KV_GROUP;
}

static inline size_t kv_lane_size(kv_dtype dtype) {
    return kv_dtypes[dtype].size == 8 || dtype == KV_UINT32 ? 8 : 4;
}

static inline bool kv_share_lanes(kv_dtype a, kv_dtype b) {
    return kv_dtypes[a].is_float == kv_dtypes[b].is_float && kv_lane_size(a) == kv_lane_size(b);
}

static inline kv_dtype kv_tensor_dtype(const DLTensor *tensor) {
    return kv_dtype_from_dlpack(tensor->dtype);
}
