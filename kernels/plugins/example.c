/* A minimal kevald plugin: remainder in float32. Copy it, and put your kernel in its place.
 *
 *     cc -O2 -shared -fPIC example.c -o mine.so -lm
 *     keval check remainder --plugin ./mine.so
 */
#include <keval/plugin.h>
#include <math.h>
#include <string.h>

static float kernel(float a, float b) {
    float rest = fmodf(a, b);
    if (rest == 0)
        return copysignf(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The element of `tensor` that belongs to the output's row-major `index`. Tensors keep their own
 * shapes and strides, so this is where broadcasting happens. */
static float *element(const DLTensor *tensor, const DLTensor *output, int64_t index) {
    int64_t position = 0;
    for (int back = 1; back <= tensor->ndim; back++) {
        int64_t extent = output->shape[output->ndim - back];
        if (tensor->shape[tensor->ndim - back] > 1)
            position += index % extent * tensor->strides[tensor->ndim - back];
        index /= extent;
    }
    return (float *)tensor->data + position;
}

static int is_float32(const DLTensor *tensor) {
    return tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32;
}

/* A job may give each tensor its own dtype, so all are checked. */
int keval_run_v1(keval_call *call) {
    const DLTensor *in = call->inputs, *out = call->outputs;
    if (strcmp(call->op, "remainder") != 0 || call->output_count != 1 || !is_float32(&in[0]) ||
        !is_float32(&in[1]) || !is_float32(out))
        return KEVAL_UNSUPPORTED;

    int64_t count = 1;
    for (int axis = 0; axis < out->ndim; axis++)
        count *= out->shape[axis];
    for (int64_t i = 0; i < count; i++)
        *element(out, out, i) = kernel(*element(&in[0], out, i), *element(&in[1], out, i));
    return KEVAL_OK;
}
