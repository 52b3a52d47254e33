/* matmul and einsum. */
#include "daemon/definition/trace/builders.h"
#include "daemon/definition/trace/contraction.h"
#include "kernels/tensor/bits.h"

#include <ctype.h>

/* The labels of "...", which are no letters. They are counted from the last. */
static int append_batch_labels(char *labels, int at, int count) {
    for (int i = count; i > 0; i--)
        labels[at++] = (char)i;
    return at;
}

kv_value kv_build_matmul(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_labelled a = {.term = kv_as_tensor(tracer, args[0])},
                b = {.term = kv_as_tensor(tracer, args[1])};
    const kv_strided *left = &a.term.view, *right = &b.term.view;
    if (left->rank == 0 || right->rank == 0 ||
        left->extents[left->rank - 1] != right->extents[kv_max(right->rank - 2, 0)])
        kv_trace_fail(tracer, "can't multiply %s by %s", kv_strided_format(left).text,
                      kv_strided_format(right).text);
    char result[KV_MAX_VIEW_RANK + 1] = "";
    int count = append_batch_labels(result, 0, (int)kv_max(left->rank, right->rank) - 2);
    if (left->rank > 1)
        result[count++] = 'm';
    if (right->rank > 1)
        result[count] = 'n';
    memcpy(a.labels + append_batch_labels(a.labels, 0, left->rank - 2), left->rank > 1 ? "mk" : "k",
           2);
    memcpy(b.labels + append_batch_labels(b.labels, 0, right->rank - 2),
           right->rank > 1 ? "kn" : "k", 2);
    return kv_tensor_value(tracer,
                           kv_arrange_labels(tracer, kv_contract(tracer, a, b, result, 1), result));
}

/* One operand's labels, up to a comma or the arrow. "..." stands for `batch` axes. */
static int read_labels(kv_tracer *tracer, const char **at, int batch, char *labels,
                       bool *has_dots) {
    int count = 0;
    for (; **at && **at != ',' && **at != '-'; ++*at) {
        bool is_dots = strncmp(*at, "...", 3) == 0 && !*has_dots;
        if (count + (is_dots ? batch : 1) > KV_MAX_VIEW_RANK ||
            !(is_dots || **at == ' ' || (isascii(**at) && isalpha(**at))))
            kv_trace_fail(
                tracer, "the equation must be letters for at most %d axes each, as in 'mk,kn->mn'",
                KV_MAX_VIEW_RANK);
        if (is_dots) {
            count = append_batch_labels(labels, count, batch);
            *has_dots = true;
            *at += 2;
        } else if (**at != ' ') {
            labels[count++] = **at;
        }
    }
    labels[count] = '\0';
    return count;
}

/* Returns how many axes its "..." stands for. */
static int label_operand(kv_tracer *tracer, const char **at, kv_labelled *x, int number) {
    const char *start = *at;
    bool has_dots = false, again = false;
    int batch = x->term.view.rank - read_labels(tracer, at, 0, x->labels, &has_dots);
    if (batch < 0 || (batch > 0 && !has_dots))
        kv_trace_fail(tracer, "the equation's operand %d doesn't suit the shape %s", number,
                      kv_strided_format(&x->term.view).text);
    read_labels(tracer, &start, batch, x->labels, &again);
    return batch;
}

/* Without an arrow, the result has the letters that appear once, in their alphabetical order. */
static void imply_result(kv_tracer *tracer, const char *equation, int batch, char *result) {
    int count = append_batch_labels(result, 0, batch);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (isalpha(letter) && strchr(equation, letter) &&
            strchr(equation, letter) == strrchr(equation, letter)) {
            if (count == KV_MAX_VIEW_RANK)
                kv_trace_fail(tracer, "the result would have more than %d axes", KV_MAX_VIEW_RANK);
            result[count++] = (char)letter;
        }
    result[count] = '\0';
}

kv_value kv_build_einsum(kv_tracer *tracer, const kv_value *args, int variant) {
    enum { MOST_OPERANDS = 8 };
    (void)variant;
    kv_value listed =
        args[1].count == 1 && args[1].items->kind == KV_LIST_VALUE ? *args[1].items : args[1];
    if (args[0].kind != KV_TEXT_VALUE || listed.count < 1 || listed.count > MOST_OPERANDS)
        kv_trace_fail(tracer, "einsum takes an equation in quotes, and from 1 to %d tensors",
                      MOST_OPERANDS);
    kv_labelled operands[MOST_OPERANDS];
    char kept[(MOST_OPERANDS + 1) * KV_MAX_VIEW_RANK + 1], result[KV_MAX_VIEW_RANK + 1];
    const char *at = args[0].text;
    int batch = 0;
    bool has_dots = false;
    for (int i = 0; i < listed.count; i++) {
        operands[i].term = kv_as_tensor(tracer, listed.items[i]);
        batch = (int)kv_max(batch, label_operand(tracer, &at, &operands[i], i));
        if ((*at == ',') != (i + 1 < listed.count))
            kv_trace_fail(tracer, "the equation doesn't have %d operands", listed.count);
        at += *at == ',';
    }
    if (strncmp(at, "->", 2) == 0) {
        at += 2;
        read_labels(tracer, &at, batch, result, &has_dots);
    } else {
        imply_result(tracer, args[0].text, batch, result);
    }
    if (*at)
        kv_trace_fail(tracer, "the equation goes on after its result");
    for (int i = 1; i < listed.count; i++) {
        char *end = stpcpy(kept, result);
        for (int later = i + 1; later < listed.count; later++)
            end = stpcpy(end, operands[later].labels);
        operands[0] = kv_contract(tracer, operands[0], operands[i], kept, 1);
    }
    return kv_tensor_value(tracer, kv_arrange_labels(tracer, operands[0], result));
}
