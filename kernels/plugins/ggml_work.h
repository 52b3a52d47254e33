/* One call of ggml.so: its tensors on a ggml device, and the run of a graph over them. */
#pragma once

#include <ggml-backend.h>
#include <keval/plugin.h>

typedef struct ggml_tensor kv_ggml_tensor;

enum { KV_GGML_MOST_INPUTS = 6 };

typedef struct {
    keval_call *call;
    ggml_backend_t backend;
    struct ggml_context *context;
    enum ggml_type blocks; /* what the call's bytes hold, if the op has a quantised format */
    kv_ggml_tensor *inputs[KV_GGML_MOST_INPUTS], *output; /* an absent input is NULL */

    /* Each goes to the device before the graph runs, and comes back afterwards. */
    struct {
        kv_ggml_tensor *tensor;
        void *host;
    } copies[KV_GGML_MOST_INPUTS + 2];
    int copy_count;
    void *made; /* an input that the op worked out on the host, such as a mask */
} kv_ggml_work;

/* Writes the call's message, and gives `code`. */
__attribute__((format(printf, 3, 4))) int kv_ggml_refuse(keval_call *call, int code,
                                                         const char *format, ...);

/* Describes the call's tensors to ggml, given the first two fields and `blocks`. Gives a KEVAL_
 * code. kv_ggml_end must follow either way. */
int kv_ggml_begin(kv_ggml_work *work);

/* Memory from which the tensor will be filled, at most once in a call. NULL if there is none. */
void *kv_ggml_make(kv_ggml_work *work, kv_ggml_tensor *tensor);

/* Computes `result` into the call's output. Gives a KEVAL_ code. */
int kv_ggml_run(kv_ggml_work *work, kv_ggml_tensor *result);

void kv_ggml_end(kv_ggml_work *work);
