/* A plugin for the op that norm_gate.json defines: an RMS norm times a SiLU gate, in float32. */
#include <keval/plugin.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* The kernel itself, which knows nothing of kevald. Every tensor is contiguous. */
static void norm_gate(const float *x, const float *w, const float *g, float *y, int64_t rows,
                      int64_t d, float eps) {
    for (int64_t start = 0; start < rows * d; start += d) {
        float squares = 0;
        for (int64_t i = 0; i < d; i++)
            squares += x[start + i] * x[start + i];
        float scale = 1 / sqrtf(squares / d + eps);
        for (int64_t i = 0; i < d; i++) {
            float gate = g[start + i] / (1 + expf(-g[start + i]));
            y[start + i] = x[start + i] * scale * w[i] * gate;
        }
    }
}

static bool is_contiguous_float32(const DLTensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride)
            return false;
        stride *= tensor->shape[axis];
    }
    return tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32;
}

/* The tensors and params come in the definition's order. Whatever is declined is skipped. */
int keval_run_v1(keval_call *call) {
    if (strcmp(call->op, "custom:norm_gate") != 0)
        return KEVAL_UNSUPPORTED;
    const DLTensor *x = &call->inputs[0], *w = &call->inputs[1], *g = &call->inputs[2];
    const DLTensor *y = &call->outputs[0];
    if (!is_contiguous_float32(x) || !is_contiguous_float32(w) || !is_contiguous_float32(g) ||
        !is_contiguous_float32(y))
        return KEVAL_UNSUPPORTED;
    norm_gate(x->data, w->data, g->data, y->data, x->shape[0], x->shape[1], call->params[0].value);
    return KEVAL_OK;
}
