/* The ops that ggml.so offers, each as the graph that llama.cpp would build for it. */
#pragma once

#include "kernels/plugins/ggml_work.h"

typedef struct kv_ggml_op kv_ggml_op;

struct kv_ggml_op {
    const char *name;
    /* Gives the result, or NULL if ggml has no kernel for this call. */
    kv_ggml_tensor *(*build)(kv_ggml_work *work, const kv_ggml_op *op);
    /* A bit for each type that its float inputs may have. ggml's CPU backend claims every type,
     * and aborts on those that it lacks. */
    uint64_t types;
    kv_ggml_tensor *(*unary)(struct ggml_context *, kv_ggml_tensor *);
    kv_ggml_tensor *(*binary)(struct ggml_context *, kv_ggml_tensor *, kv_ggml_tensor *);
    enum ggml_type blocks;
};

/* NULL if it isn't offered. */
const kv_ggml_op *kv_ggml_op_find(const char *name);
