/* What running a definition's steps works with. Numbers, shapes and axes are worked out at once,
 * and tensors become nodes of a graph. */
#pragma once

#include "daemon/definition/graph/graph.h"
#include "daemon/definition/trace/syntax.h"

#include <setjmp.h>

typedef enum {
    KV_NONE_VALUE,
    KV_NUMBER_VALUE, /* its dtype is bool, int64 or float64, and gives way to a tensor's */
    KV_TENSOR_VALUE,
    KV_LIST_VALUE,
    KV_SLICE_VALUE, /* three items */
    KV_ELLIPSIS_VALUE,
    KV_TEXT_VALUE,
    KV_DTYPE_VALUE
} kv_value_kind;

typedef struct kv_value kv_value;
struct kv_value {
    kv_value_kind kind;
    kv_dtype dtype;
    double number;
    const char *text;
    const kv_term *term;
    const kv_value *items;
    int count;
    bool stands_for_first; /* a list of results whose others may be ignored, as max's indices may */
};

typedef struct kv_tracer kv_tracer;
struct kv_tracer {
    kv_graph *graph;
    kv_arena arena;
    kv_dtype dtype; /* the job's */

    /* Within a primitive that is written in others, nothing is rounded below float32. */
    bool is_wide;
    bool differentiates;
    bool drops_last_term; /* of each sum, for a diagnosis */

    /* Calls a primitive by name, for one that is written in others. Unnamed params follow `count`.
     */
    kv_value (*call)(kv_tracer *self, const char *name, const kv_value *args, int count);

    /* Where a failure is reported: in the user's own step and function. */
    int step;
    const kv_expression *at;
    kv_error *error;
    jmp_buf failed; /* the graph and the arena own everything, so a trace can end anywhere */
};

_Noreturn void kv_trace_fail(kv_tracer *tracer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define KV_CALL(tracer, name, ...)                                                                 \
    (tracer)->call(tracer, name, (kv_value[]){__VA_ARGS__},                                        \
                   sizeof(kv_value[]){__VA_ARGS__} / sizeof(kv_value))

kv_value kv_real_value(double number);
kv_value kv_whole_value(int64_t number);
kv_value kv_tensor_value(kv_tracer *tracer, kv_term term);
kv_value kv_list_value(kv_tracer *tracer, const kv_value *items, int count);

/* Each of these fails the trace if the value isn't of that kind. `what` names it in the message. */
double kv_as_real(kv_tracer *tracer, kv_value value, const char *what);
int64_t kv_as_whole(kv_tracer *tracer, kv_value value, const char *what);
bool kv_as_flag(kv_tracer *tracer, kv_value value, const char *what);
kv_dtype kv_as_dtype(kv_tracer *tracer, kv_value value);

/* One number, or a list of at most KV_MAX_VIEW_RANK, as a view's extents. */
kv_strided kv_as_wholes(kv_tracer *tracer, kv_value value, const char *what);

/* Negative counts from the last. */
int kv_as_axis(kv_tracer *tracer, kv_value value, int rank);

/* One axis, a list, or None for all; as a set. */
unsigned kv_as_axes(kv_tracer *tracer, kv_value value, int rank);
