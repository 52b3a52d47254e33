#pragma once

#include "daemon/definition/trace/syntax.h"

/* A single change to one expression, to see whether it explains a wrong output. */
typedef struct {
    int step, start, end; /* the expression, by its place in the text */
    enum {
        KV_LEAVE_OUT, /* the call gives its operand number `amount`, unchanged */
        KV_SCALE,     /* its value is multiplied by `amount` */
        KV_SHIFT,     /* `amount` is added to a comparison's right side, or a triangle's diagonal */
        KV_CALL_OTHER, /* it calls `other` instead */
        KV_DETACH,     /* no gradient passes through it */
        KV_DROP_A_TERM /* each of its sums lacks the last term */
    } kind;
    double amount;
    const char *other;
} kv_change;

static inline bool kv_change_is_at(const kv_change *change, const kv_expression *expression) {
    return change->start == expression->start && change->end == expression->end;
}
