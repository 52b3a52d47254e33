/* What a kernel on a device is told about its call. This is C, OpenCL C and CUDA at once; opencl.so
 * puts it before the user's file. Kernels rely on these names, so fields are only ever appended. */
#ifndef KEVAL_DEVICE_ARGS_H
#define KEVAL_DEVICE_ARGS_H

#if defined(__OPENCL_VERSION__)
#define KEVAL_CONSTANT __constant
#define KEVAL_HELPER static inline
#elif defined(__CUDACC__)
#define KEVAL_CONSTANT const
#define KEVAL_HELPER static inline __device__
#else
#define KEVAL_CONSTANT const
#define KEVAL_HELPER static inline
#endif

enum { KEVAL_MAX_INPUTS = 3, KEVAL_MAX_PARAMS = 4, KEVAL_MAX_RANK = 8 };

/* All in elements. A buffer starts with canaries, so the tensor begins at `offset`. */
typedef struct {
    long offset, rank;
    long shape[KEVAL_MAX_RANK], strides[KEVAL_MAX_RANK];
} keval_layout;

typedef struct {
    long count; /* of the output's elements */
    unsigned long seed;
    long input_count;
    keval_layout inputs[KEVAL_MAX_INPUTS], output;

    /* The op's parameters, in the catalogue's order and in three forms. */
    float params[KEVAL_MAX_PARAMS];
    long integer_params[KEVAL_MAX_PARAMS];
#if defined(__OPENCL_VERSION__) && !defined(cl_khr_fp64)
    long no_double_params[KEVAL_MAX_PARAMS];
#else
    double double_params[KEVAL_MAX_PARAMS];
#endif
} keval_args;

KEVAL_HELPER long keval_position(KEVAL_CONSTANT keval_layout *tensor,
                                 KEVAL_CONSTANT keval_layout *output, long index) {
    long position = tensor->offset;
    for (long axis = tensor->rank - 1, outer = output->rank - 1; axis >= 0; axis--, outer--) {
        if (tensor->shape[axis] > 1)
            position += index % output->shape[outer] * tensor->strides[axis];
        index /= output->shape[outer];
    }
    return position;
}

/* Where the output's element number `index` lies in its buffer. */
KEVAL_HELPER long keval_output(KEVAL_CONSTANT keval_args *args, long index) {
    return keval_position(&args->output, &args->output, index);
}

/* Where the element of input `k` that broadcasts to it lies. */
KEVAL_HELPER long keval_input(KEVAL_CONSTANT keval_args *args, int k, long index) {
    return keval_position(&args->inputs[k], &args->output, index);
}

#endif
