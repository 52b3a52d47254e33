/* Evaluates expressions and steps. */
#pragma once

#include "daemon/definition/trace/build.h"
#include "daemon/definition/trace/change.h"

typedef struct kv_binding kv_binding;

enum { KV_SCOPE_BUCKETS = 61 };

/* The names in force. Start with no bindings. */
typedef struct {
    kv_tracer *tracer;
    bool is_users; /* and not a primitive's formula */
    const kv_change *change;
    const kv_binding *newest[KV_SCOPE_BUCKETS]; /* by a hash of the name */
} kv_scope;

void kv_scope_bind(kv_scope *scope, const char *name, kv_value value);

/* NULL if it isn't bound. */
const kv_value *kv_scope_find(const kv_scope *scope, const char *name);

kv_value kv_scope_evaluate(kv_scope *scope, const kv_expression *expression);
void kv_scope_run(kv_scope *scope, const kv_step *step);
void kv_scope_run_text(kv_scope *scope, const char *text);

kv_value kv_param_value(const kv_param_info *param, double number);

/* A list of results that stands for its first gives that. */
kv_value kv_plain_value(kv_value value);

/* For a tracer's `call`. */
kv_value kv_call_by_name(kv_tracer *tracer, const char *name, const kv_value *args, int count);
