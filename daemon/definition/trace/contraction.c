#include "daemon/definition/trace/contraction.h"

#include "kernels/tensor/bits.h"

#include <ctype.h>
#include <inttypes.h>

typedef struct {
    bool present;
    int64_t extent, stride;
} labelled_axis;

static void join_extent(kv_tracer *tracer, char label, int64_t *extent, int64_t other) {
    if (*extent != other && *extent != 1 && other != 1)
        kv_trace_fail(tracer, "the axis \"%c\" has both %" PRId64 " and %" PRId64 " elements",
                      isalpha((unsigned char)label) ? label : '.', *extent, other);
    *extent = *extent == 1 ? other : *extent;
}

static labelled_axis find_axis(kv_tracer *tracer, const kv_labelled *x, char label) {
    labelled_axis found = {.extent = 1};
    for (int axis = 0; axis < x->term.view.rank; axis++)
        if (x->labels[axis] == label) {
            found.present = true;
            join_extent(tracer, label, &found.extent, x->term.view.extents[axis]);
            found.stride += x->term.view.extents[axis] > 1 ? x->term.view.strides[axis] : 0;
        }
    return found;
}

/* Each once, in the order that they first appear. */
static void list_labels(const kv_labelled *a, const kv_labelled *b, char *labels) {
    int count = 0;
    for (const kv_labelled *x = a; x; x = x == b ? NULL : b)
        for (int axis = 0; axis < x->term.view.rank; axis++)
            if (!memchr(labels, x->labels[axis], (size_t)count))
                labels[count++] = x->labels[axis];
    labels[count] = '\0';
}

typedef enum { BATCH, FIRSTS, SECONDS, SUMMED, ROLE_END } role;

static void add_axis(kv_tracer *tracer, kv_node *node, char *result_labels, char label, role part,
                     const labelled_axis *axes) {
    int64_t extent = axes[0].extent;
    join_extent(tracer, label, &extent, axes[1].extent);
    for (int k = 0; k < 2; k++)
        if (part != (k ? FIRSTS : SECONDS))
            kv_insert_axis(tracer, &node->args[k].view, node->args[k].view.rank, extent,
                           axes[k].stride);
    node->batch_rank += part == BATCH;
    node->summed_rank += part == SUMMED;
    if (part == SUMMED) {
        node->terms *= (double)extent;
        return;
    }
    kv_insert_axis(tracer, &node->shape, node->shape.rank, extent, 0);
    result_labels[node->shape.rank - 1] = label;
}

static kv_dtype product_dtype(kv_tracer *tracer, kv_term a, kv_term b) {
    kv_dtype common = kv_common_dtype(
        tracer, (kv_value[]){kv_tensor_value(tracer, a), kv_tensor_value(tracer, b)}, 2);
    if (kv_dtypes[common].is_float)
        return kv_working_dtype(tracer, common);
    return kv_dtypes[common].size < 4 ? KV_INT32 : common;
}

kv_labelled kv_contract(kv_tracer *tracer, kv_labelled a, kv_labelled b, const char *kept,
                        double joined) {
    kv_node node = {KV_PRODUCT_NODE, .arg_count = 2, .args = {a.term, b.term},
                    .dtype = product_dtype(tracer, a.term, b.term), .terms = joined};
    kv_labelled result = {0};
    char labels[2 * KV_MAX_VIEW_RANK + 1];
    list_labels(&a, &b, labels);
    node.args[0].view.rank = node.args[1].view.rank = 0;
    node.errs = kv_dtypes[node.dtype].is_float;
    for (role part = BATCH; part < ROLE_END; part++)
        for (const char *label = labels; *label; label++) {
            labelled_axis axes[] = {find_axis(tracer, &a, *label), find_axis(tracer, &b, *label)};
            role own = !strchr(kept, *label) ? SUMMED
                       : !axes[1].present    ? FIRSTS
                       : !axes[0].present    ? SECONDS
                                             : BATCH;
            if (own == part)
                add_axis(tracer, &node, result.labels, *label, part, axes);
        }
    for (int k = 0; tracer->drops_last_term && node.summed_rank > 0 && k < 2; k++) {
        int64_t *last = &node.args[k].view.extents[node.args[k].view.rank - 1];
        *last -= *last > 0;
    }
    result.term = kv_add_node(tracer, node);
    return result;
}

kv_term kv_arrange_labels(kv_tracer *tracer, kv_labelled x, const char *labels) {
    char all[2 * KV_MAX_VIEW_RANK + 1];
    kv_term arranged = x.term;
    kv_value summed[KV_MAX_VIEW_RANK];
    int count = 0;
    arranged.view.rank = 0;
    for (const char *label = labels; *label; label++) {
        labelled_axis axis = find_axis(tracer, &x, *label);
        if (!axis.present || strchr(label + 1, *label))
            kv_trace_fail(tracer,
                          "the result's axis \"%c\" must be in an operand, and in the result once",
                          *label);
        kv_insert_axis(tracer, &arranged.view, arranged.view.rank, axis.extent, axis.stride);
    }
    list_labels(&x, &x, all);
    for (const char *label = all; *label; label++)
        if (!strchr(labels, *label)) {
            labelled_axis axis = find_axis(tracer, &x, *label);
            summed[count++] = kv_whole_value(arranged.view.rank);
            kv_insert_axis(tracer, &arranged.view, arranged.view.rank, axis.extent, axis.stride);
        }
    if (count == 0)
        return arranged;
    return *KV_CALL(tracer, "sum", kv_tensor_value(tracer, arranged),
                    kv_list_value(tracer, summed, count))
                .term;
}
