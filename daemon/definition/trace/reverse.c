/* A value's gradient has that value's dtype, and may be rounded to it, as in PyTorch. */
#include "daemon/definition/trace/reverse.h"

#include "daemon/definition/trace/conduit.h"
#include "daemon/definition/trace/contraction.h"
#include "daemon/definition/trace/derivatives.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool is_wanted;
    int readers; /* that have passed it a gradient */
    int stored;  /* the node that holds it as an output, which a backward pass may start from */
    kv_value gradient; /* in the node's shape */
    kv_value row_dots; /* a softmax's, or its copy's, from the product that reads it */
    kv_value claim;    /* the gradient that the kernel gave an input, if that is read */
} node_state;

struct kv_reverse {
    kv_tracer *tracer;
    int count;
    node_state *states;
    int *uses; /* how many gradients reach each node in all */
};

/* By value, since adding nodes moves them. */
static kv_node node_at(const kv_reverse *self, int number) {
    return self->tracer->graph->nodes[number];
}

kv_reverse *kv_reverse_new(kv_tracer *tracer, uint64_t inputs) {
    kv_reverse *self = kv_arena_allocate(&tracer->arena, 1, sizeof *self);
    *self = (kv_reverse){
        tracer, tracer->graph->count,
        kv_arena_allocate(&tracer->arena, (size_t)tracer->graph->count, sizeof(node_state)),
        kv_arena_allocate(&tracer->arena, (size_t)tracer->graph->count, sizeof(int))};
    for (int n = 0; n < self->count; n++) {
        const kv_node *node = &tracer->graph->nodes[n];
        self->states[n] =
            (node_state){node->inputs & inputs && kv_dtypes[node->dtype].is_float, .stored = n};
    }
    return self;
}

static kv_term zeros(kv_tracer *tracer, const kv_strided *shape, kv_dtype dtype) {
    return kv_broadcast_to(tracer, kv_constant(tracer, 0, dtype), shape);
}

/* Sums over the axes along which the view repeats, and takes them out of both. */
static kv_term sum_repeats(kv_tracer *tracer, kv_term part, kv_strided *view) {
    kv_value repeated[KV_MAX_VIEW_RANK];
    int count = 0;
    for (int axis = view->rank - 1; axis >= 0; axis--)
        if (view->extents[axis] == 1) {
            kv_remove_axis(view, axis);
            kv_remove_axis(&part.view, axis);
        }
    for (int axis = view->rank - 1; axis >= 0; axis--)
        if (view->strides[axis] == 0) {
            repeated[count++] = kv_whole_value(axis);
            kv_remove_axis(view, axis);
        }
    return count ? *KV_CALL(tracer, "sum", kv_tensor_value(tracer, part),
                            kv_list_value(tracer, repeated, count))
                        .term
                 : part;
}

/* For a view that has each of its node's elements once. */
static kv_term put_in_order(kv_term part, kv_strided view) {
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.strides[axis] < 0) {
            part.view.offset += (view.extents[axis] - 1) * part.view.strides[axis];
            part.view.strides[axis] *= -1;
            view.strides[axis] *= -1;
        }
        int place = axis;
        while (place > 0 && view.strides[place - 1] < view.strides[axis])
            place--;
        kv_move_axis(&view, axis, place);
        kv_move_axis(&part.view, axis, place);
    }
    return part;
}

/* From the gradient of a view to that of all that it views. */
static kv_term unview(kv_tracer *tracer, kv_term part, kv_strided view, const kv_strided *whole) {
    if (kv_strided_elements(&view) == 0)
        return zeros(tracer, whole, part.dtype);
    part = sum_repeats(tracer, part, &view);
    int64_t read = kv_strided_elements(&view), held = kv_strided_elements(whole);
    bool overlaps = kv_strided_may_overlap(&view);
    if (read == held && !overlaps)
        return kv_reshape(tracer, put_in_order(part, view), whole);
    return kv_fold(tracer, zeros(tracer, whole, part.dtype), part, view,
                   overlaps ? (double)(2 * kv_divide_up(read, held)) : 0);
}

static void accumulate(kv_reverse *self, int node, kv_term gradient) {
    node_state *state = &self->states[node];
    kv_value own = kv_tensor_value(self->tracer, gradient);
    self->tracer->is_wide = false;
    state->gradient = state->readers++ ? KV_CALL(self->tracer, "add", state->gradient, own) : own;
}

static kv_dtype gradient_dtype(kv_dtype dtype) {
    return kv_dtypes[dtype].size == 1 ? KV_FLOAT32 : dtype;
}

/* Within a primitive that computes in float32, so does its gradient. */
static kv_dtype passed_dtype(const kv_node *reader, const kv_term *arg) {
    return gradient_dtype(kv_dtype_holds(reader->dtype, arg->dtype) ? reader->dtype : arg->dtype);
}

static void pass_back(kv_reverse *self, const kv_term *arg, kv_term part, kv_dtype dtype) {
    kv_strided whole = node_at(self, arg->node).shape;
    accumulate(self, arg->node,
               kv_cast(self->tracer, unview(self->tracer, part, arg->view, &whole), dtype));
}

static bool is_copy(const kv_node *node) {
    return node->kind == KV_MAP_NODE && !node->is_redirected &&
           strcmp(node->function.op->name, "cast") == 0 &&
           kv_strided_is_packed(&node->args[0].view) && node->args[0].view.offset == 0;
}

/* The node that this one is a whole copy of, perhaps rounded; or else itself. */
static int original_of(const kv_reverse *self, int number) {
    const kv_node *nodes = self->tracer->graph->nodes;
    while (is_copy(&nodes[number]) &&
           kv_strided_elements(&nodes[number].shape) ==
               kv_strided_elements(&nodes[nodes[number].args[0].node].shape))
        number = nodes[number].args[0].node;
    return number;
}

void kv_reverse_seed(kv_reverse *reverse, kv_term output, kv_term gradient) {
    reverse->states[original_of(reverse, output.node)].stored = output.node;
    if (reverse->states[output.node].is_wanted)
        pass_back(reverse, &output, gradient, gradient.dtype);
}

/* A product's axes are labelled by their part: batch, the first's own, the second's own, summed. */
static kv_labelled label_factor(const kv_node *node, int k) {
    kv_labelled factor = {.term = node->args[k]};
    int rank = factor.term.view.rank;
    for (int axis = 0; axis < rank; axis++)
        factor.labels[axis] = (char)(axis < node->batch_rank           ? 1 + axis
                                     : axis < rank - node->summed_rank ? 'A' + 16 * k + axis
                                                                       : 'z' - (rank - axis));
    return factor;
}

static kv_labelled label_result(const kv_node *node, kv_term term) {
    kv_labelled result = {.term = term}, first = label_factor(node, 0),
                second = label_factor(node, 1);
    size_t leading = strlen(first.labels) - (size_t)node->summed_rank;
    memcpy(result.labels, first.labels, leading);
    memcpy(result.labels + leading, second.labels + node->batch_rank,
           (size_t)term.view.rank - leading);
    return result;
}

/* Attention's backward kernels compute the scores again, and subtract the forward pass's
 * log-sum-exp. The two may be rounded differently, so the scores' errors no longer cancel. */
static void admit_new_scores(kv_reverse *self, int softmax) {
    kv_node *nodes = self->tracer->graph->nodes;
    for (int n = 0; n < softmax; n++)
        if (nodes[n].kind == KV_PRODUCT_NODE &&
            kv_strided_elements(&nodes[n].shape) == kv_strided_elements(&nodes[softmax].shape))
            nodes[softmax].terms = nodes[n].terms;
}

/* They also find a softmax's row sums of g * y from the product that follows it:
 * as the sums of that product, already rounded, times its gradient. */
static void note_row_dots(kv_reverse *self, const kv_node *node, int k, kv_term y, kv_term g) {
    kv_tracer *tracer = self->tracer;
    kv_node softmax = node_at(self, original_of(self, node->args[k].node));
    kv_strided starts = node->args[k].view;
    if (softmax.kind != KV_ROWS_NODE || softmax.row_function != KV_ROW_SOFTMAX ||
        node->summed_rank != 1)
        return;
    int64_t length = softmax.shape.extents[--softmax.shape.rank];
    bool reads_rows = starts.extents[--starts.rank] == length && starts.strides[starts.rank] == 1 &&
                      starts.offset % kv_max(length, 1) == 0;
    for (int axis = 0; axis < starts.rank && length > 0; axis++) {
        reads_rows &= starts.strides[axis] % length == 0 || starts.extents[axis] == 1;
        starts.strides[axis] /= length;
    }
    if (!reads_rows || length == 0)
        return;
    starts.offset /= length;
    admit_new_scores(self, original_of(self, node->args[k].node));
    kv_term stored = KV_FLOATS >> tracer->dtype & 1 ? kv_cast(tracer, y, tracer->dtype) : y;
    kv_labelled terms = label_result(
        node,
        *KV_CALL(tracer, "mul", kv_tensor_value(tracer, g), kv_tensor_value(tracer, stored)).term);
    kv_labelled rows = label_factor(node, k);
    rows.labels[starts.rank] = '\0';
    self->states[node->args[k].node].row_dots =
        kv_tensor_value(tracer, unview(tracer, kv_arrange_labels(tracer, terms, rows.labels),
                                       starts, &softmax.shape));
}

/* The axes along which a factor is broadcast are summed within the product. */
static void reverse_product(kv_reverse *self, const kv_node *node, int k, kv_term y, kv_term g) {
    kv_tracer *tracer = self->tracer;
    kv_labelled own = label_factor(node, k);
    for (int axis = own.term.view.rank - 1; axis >= 0; axis--)
        if (own.term.view.strides[axis] == 0 || own.term.view.extents[axis] == 1) {
            memmove(own.labels + axis, own.labels + axis + 1, (size_t)(own.term.view.rank - axis));
            kv_remove_axis(&own.term.view, axis);
        }
    note_row_dots(self, node, k, y, g);
    kv_labelled part =
        kv_contract(tracer, label_result(node, g), label_factor(node, !k), own.labels, 1);
    pass_back(self, &own.term, kv_arrange_labels(tracer, part, own.labels),
              passed_dtype(node, &own.term));
}

static void reverse_take(kv_reverse *self, const kv_node *node, kv_term g) {
    kv_strided whole = node_at(self, node->args[0].node).shape;
    kv_dtype dtype = kv_accumulator_of(g.dtype);
    kv_term sums =
        kv_add_node(self->tracer, (kv_node){KV_FOLD_NODE,
                                            whole,
                                            3,
                                            {zeros(self->tracer, &whole, dtype), g, node->args[1]},
                                            dtype,
                                            .errs = true,
                                            .terms = (double)kv_strided_elements(&g.view),
                                            .place = node->args[0].view,
                                            .adds = true,
                                            .index_stride = node->index_stride,
                                            .index_count = node->index_count});
    accumulate(self, node->args[0].node,
               kv_cast(self->tracer, sums, passed_dtype(node, node->args)));
}

static kv_term reverse_fold(kv_tracer *tracer, const kv_node *node, int k, kv_term g) {
    if (k == 0)
        return node->adds
                   ? g
                   : kv_fold(tracer, g, zeros(tracer, &node->place, g.dtype), node->place, 0);
    kv_term placed = kv_packed(tracer, g);
    int64_t start = placed.view.offset;
    placed.view = node->place;
    placed.view.offset += start;
    if (node->arg_count < 3)
        return placed;
    return kv_add_node(tracer, (kv_node){KV_TAKE_NODE,
                                         placed.view,
                                         2,
                                         {placed, node->args[2]},
                                         g.dtype,
                                         .index_stride = node->index_stride,
                                         .index_count = node->index_count});
}

/* For each of the input's elements, how many of the node's rows could pass it a gradient. */
static kv_value count_picks(kv_reverse *self, int number, const kv_conduit *conduit) {
    kv_tracer *tracer = self->tracer;
    kv_node node = node_at(self, number), input = node_at(self, conduit->input);
    kv_term least = {number, node.dtype, node.shape};
    if (node.row_function == KV_ROW_GREATEST) {
        least.view.offset = least.view.extents[least.view.rank - 1] - 1;
        least.view.rank--;
    }
    while (least.view.rank < node.args->view.rank)
        kv_insert_axis(tracer, &least.view, least.view.rank, 1, 0);
    kv_value is_picked =
        KV_CALL(tracer, "le", kv_tensor_value(tracer, least), kv_tensor_value(tracer, *node.args));
    kv_reverse *counting = kv_reverse_new(tracer, input.inputs);
    kv_reverse_seed(counting, *node.args, kv_cast(tracer, *is_picked.term, KV_FLOAT32));
    kv_reverse_run(counting);
    return KV_CALL(tracer, "abs", counting->states[conduit->input].gradient);
}

/* The kernel's gradient of the input, laid out as the node's rows. It shows how a row shared its
 * gradient only where no other row adds to it, and is NaN elsewhere. */
static kv_term read_shares(kv_reverse *self, int number, const kv_conduit *conduit) {
    kv_tracer *tracer = self->tracer;
    int first = tracer->graph->count;
    kv_node input = node_at(self, conduit->input);
    kv_value is_alone =
        KV_CALL(tracer, "le", count_picks(self, number, conduit), kv_whole_value(1));
    kv_value whole = kv_tensor_value(tracer, (kv_term){conduit->input, input.dtype, input.shape});
    kv_value claim = KV_CALL(tracer, "claim", KV_CALL(tracer, "shape", whole),
                             (kv_value){KV_DTYPE_VALUE, .dtype = gradient_dtype(input.dtype)});
    self->states[conduit->input].claim = claim;
    kv_term shares = kv_conduit_carry(
        tracer, conduit, *KV_CALL(tracer, "where", is_alone, claim, kv_real_value(NAN)).term,
        node_at(self, number).args[0]);
    for (kv_node *node = tracer->graph->nodes + first; /* none of this is the kernel's work */
         node < tracer->graph->nodes + tracer->graph->count; node++)
        node->rounds = node->errs = node->is_noisy = false;
    return shares;
}

static void reverse_greatest(kv_reverse *self, int number, const kv_node *node, kv_term g) {
    kv_node route = {KV_ROUTE_NODE,
                     node->args->view,
                     2,
                     {*node->args, g},
                     kv_accumulator_of(g.dtype),
                     .errs = true,
                     .summed_rank = node->summed_rank};
    kv_conduit conduit;
    if (kv_conduit_find(&conduit, self->tracer->graph, self->uses, node->args->node))
        route.args[route.arg_count++] = read_shares(self, number, &conduit);
    self->tracer->is_wide = true;
    pass_back(self, node->args, kv_add_node(self->tracer, route), passed_dtype(node, node->args));
}

static void reverse_arg(kv_reverse *self, int number, const kv_node *node, int k, kv_term g) {
    kv_tracer *tracer = self->tracer;
    const node_state *state = &self->states[number];
    kv_term y = {state->stored, node->dtype, node->shape};
    const kv_term *row_dots = state->readers == 1 ? state->row_dots.term : NULL;
    tracer->is_wide = node->kind != KV_MAP_NODE;
    if (node->kind == KV_PRODUCT_NODE) {
        reverse_product(self, node, k, y, g);
    } else if (node->kind == KV_TAKE_NODE) {
        reverse_take(self, node, g);
    } else if (node->kind == KV_ROWS_NODE && kv_node_selects(node)) {
        reverse_greatest(self, number, node, g);
    } else {
        kv_value part = node->is_redirected ? kv_tensor_value(tracer, g)
                        : node->kind == KV_FOLD_NODE
                            ? kv_tensor_value(tracer, reverse_fold(tracer, node, k, g))
                        : node->kind == KV_MAP_NODE ? kv_derive_map(tracer, node, k, y, g)
                                                    : kv_derive_rows(tracer, node, y, g, row_dots);
        if (part.term)
            pass_back(self, &node->args[k], *part.term, passed_dtype(node, &node->args[k]));
        if (row_dots && is_copy(node))
            self->states[node->args[k].node].row_dots = state->row_dots;
    }
}

static bool passes_back_to(const kv_reverse *self, const kv_node *node, int k) {
    return k >= node->is_redirected && k < node->arg_count + node->is_redirected &&
           node->args[k].node >= 0 && self->states[node->args[k].node].is_wanted &&
           kv_strided_elements(&node->shape) > 0 && kv_strided_elements(&node->args[k].view) > 0;
}

static void count_uses(kv_reverse *self) {
    for (int n = self->count - 1; n >= 0; n--) {
        const kv_node *node = &self->tracer->graph->nodes[n];
        self->uses[n] += self->states[n].readers; /* as an output */
        for (int k = 0; self->uses[n] > 0 && k < KV_MAX_OPERANDS; k++)
            if (passes_back_to(self, node, k))
                self->uses[node->args[k].node]++;
    }
}

static kv_term gradient_of(kv_reverse *self, kv_term whole) {
    const node_state *state = &self->states[whole.node];
    kv_dtype dtype = gradient_dtype(whole.dtype);
    return state->readers ? kv_cast(self->tracer, *state->gradient.term, dtype)
                          : zeros(self->tracer, &whole.view, dtype);
}

void kv_reverse_run(kv_reverse *reverse) {
    count_uses(reverse);
    for (int n = reverse->count - 1; n >= 0; n--) {
        if (!reverse->states[n].readers)
            continue;
        kv_node node = node_at(reverse, n);
        kv_term g = gradient_of(reverse, (kv_term){n, node.dtype, node.shape});
        for (int k = 0; k < KV_MAX_OPERANDS; k++)
            if (passes_back_to(reverse, &node, k))
                reverse_arg(reverse, n, &node, k, g);
    }
    reverse->tracer->is_wide = false;
}

kv_term kv_reverse_gradient(kv_reverse *reverse, kv_term input) {
    kv_tracer *tracer = reverse->tracer;
    kv_term gradient = gradient_of(reverse, input);
    kv_value claim = reverse->states[input.node].claim;
    return claim.term ? *KV_CALL(tracer, "answer", kv_tensor_value(tracer, gradient), claim).term
                      : gradient;
}
