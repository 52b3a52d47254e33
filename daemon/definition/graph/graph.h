/* A definition traced for one case: a few kinds of node, in which every primitive is written.
 * A node's elements are packed. Reshaping, slicing and broadcasting only change a view of them. */
#pragma once

#include "daemon/definition/graph/maps.h"
#include "daemon/definition/graph/strided.h"

enum {
    KV_MAX_NODES = 20000,
    KV_LONGEST_STRIDED_ROW = 2048 /* a longer one is packed first */
};

/* A tensor in a graph. */
typedef struct {
    int node;
    kv_dtype dtype;
    kv_strided view;
} kv_term;

typedef enum {
    KV_INPUT_NODE,
    KV_RAMP_NODE, /* element i is `number` + i, so one element is a constant */
    KV_MAP_NODE,  /* `function` of the args, which have one shape */

    /* The first arg's elements, each moved along one axis by the second's. */
    KV_TAKE_NODE,

    /* The first arg, with the second's elements put or added at `place`, each moved along one axis
     * by the third's if there is one. */
    KV_FOLD_NODE,

    /* The args' axes are [batch, own, summed], and the result's [batch, first's, second's]. */
    KV_PRODUCT_NODE,

    /* `row_function` of each row of the arg, whose last `summed_rank` axes make a row. */
    KV_ROWS_NODE,

    /* The gradient of the first arg's rows, as above, from the second arg: that of each row's
     * greatest elements. A third arg has the kernel's own answer, or NaN where that isn't known. */
    KV_ROUTE_NODE
} kv_node_kind;

typedef enum {
    KV_ROW_SUM,
    KV_ROW_SCATTER, /* the sum of squared distances from the mean */
    KV_ROW_PRODUCT,
    KV_ROW_MAXIMUM,
    KV_ROW_SOFTMAX,
    KV_ROW_RUNNING_SUM,
    KV_ROW_RUNNING_PRODUCT,
    KV_ROW_GREATEST, /* the greatest elements, falling */
    KV_ROW_GREATEST_AT,
    KV_ROW_FUNCTION_END
} kv_row_function;

typedef struct {
    kv_node_kind kind;
    kv_strided shape; /* packed */
    int arg_count;
    kv_term args[KV_MAX_OPERANDS];

    kv_dtype dtype;
    kv_dtype fits;      /* the narrowest dtype that is known to hold its elements */
    bool rounds;        /* a kernel may round them to `dtype` */
    bool errs;          /* or get them wrong in any other way */
    bool is_noisy;      /* it rounds or errs, or a node before it does */
    bool is_redirected; /* a copy whose gradient goes to its second arg instead, if that has a node
                         */
    bool is_live;       /* an output depends on it */
    uint64_t inputs;    /* those that it depends on, as a set */

    double number; /* a ramp's start; an input's number */
    kv_function function;
    kv_row_function row_function;
    int batch_rank, summed_rank;

    /* Of each sum as a kernel would add them up, for a product or a fold; and of each score, for a
     * softmax that a backward pass may compute again. */
    double terms;
    kv_strided place;
    bool adds;
    int64_t index_stride, index_count;
} kv_node;

typedef struct {
    kv_node *nodes; /* each after its args */
    int count, capacity;
    int output_count;
    kv_term outputs[KV_MAX_OUTPUTS]; /* each a whole node, packed */
} kv_graph;

void kv_graph_free(kv_graph *graph);

/* Works out what follows from the node's args, and gives its number. The caller sets `errs`. */
int kv_graph_append(kv_graph *graph, kv_node node);

void kv_graph_mark_live(kv_graph *graph);

/* What one evaluation of the live nodes costs, in elements. */
double kv_graph_work(const kv_graph *graph);

/* The multiply-adds of its live products. */
double kv_graph_product_terms(const kv_graph *graph);

/* Whether every value of `inner` is one of `outer`. */
bool kv_dtype_holds(kv_dtype outer, kv_dtype inner);

/* The elements along the first arg's summed axes: a row's, or the terms of a product. */
int64_t kv_node_row_length(const kv_node *node);

/* Whether the node passes on some of its args' elements as they are. */
bool kv_node_selects(const kv_node *node);

/* Whether a small change of an arg can make a large one in the result. */
bool kv_node_jumps(const kv_node *node);

/* What output j is a copy of, or else that output. */
const kv_term *kv_graph_shown_by(const kv_graph *graph, int j);
