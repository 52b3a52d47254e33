/* What a kernel on a device is told about its call. This is C, OpenCL C and CUDA at once; opencl.so
 * puts it before the user's file. Kernels rely on these names, so none is ever taken away. */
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

enum { KEVAL_MAX_INPUTS = 32, KEVAL_MAX_OUTPUTS = 16, KEVAL_MAX_PARAMS = 16, KEVAL_MAX_RANK = 8 };
enum { KEVAL_MAX_TENSORS = KEVAL_MAX_INPUTS + KEVAL_MAX_OUTPUTS };

/* How much of the list of tensors keval_args declares. A CUDA kernel may take the struct by value,
 * and its arguments may have 4 KiB in all. Behind a launch's pointer, the list goes on. */
#if defined(__OPENCL_VERSION__)
enum { KEVAL_DECLARED_TENSORS = KEVAL_MAX_TENSORS };
#else
enum { KEVAL_DECLARED_TENSORS = 20 };
#endif

/* All in elements. A buffer starts with canaries, so the tensor begins at `offset`. */
typedef struct {
    long offset, rank;
    long shape[KEVAL_MAX_RANK], strides[KEVAL_MAX_RANK];
} keval_layout;

typedef struct {
    long count; /* of the first output's elements */
    unsigned long seed;
    long input_count, output_count;

    /* The op's parameters, in the catalogue's order and in three forms. */
    float params[KEVAL_MAX_PARAMS];
    long integer_params[KEVAL_MAX_PARAMS];
#if defined(__OPENCL_VERSION__) && !defined(cl_khr_fp64)
    long no_double_params[KEVAL_MAX_PARAMS];
#else
    double double_params[KEVAL_MAX_PARAMS];
#endif

    keval_layout output;                         /* the first */
    keval_layout inputs[KEVAL_DECLARED_TENSORS]; /* the list: the inputs, then every output */
} keval_args;

/* The layout of the kernel's buffer number `k`: output j has the number input_count + j. */
KEVAL_HELPER KEVAL_CONSTANT keval_layout *keval_tensor(KEVAL_CONSTANT keval_args *args, long k) {
    KEVAL_CONSTANT keval_layout *list = args->inputs;
    return list + k;
}

KEVAL_HELPER long keval_elements(KEVAL_CONSTANT keval_layout *tensor) {
    long count = 1;
    for (long axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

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

/* Where the first output's element number `index` lies in its buffer. */
KEVAL_HELPER long keval_output(KEVAL_CONSTANT keval_args *args, long index) {
    return keval_position(&args->output, &args->output, index);
}

/* Where the element of input `k` that broadcasts to it lies. */
KEVAL_HELPER long keval_input(KEVAL_CONSTANT keval_args *args, int k, long index) {
    return keval_position(keval_tensor(args, k), &args->output, index);
}

/* Where the element number `index` of output `k` lies in its buffer. */
KEVAL_HELPER long keval_nth_output(KEVAL_CONSTANT keval_args *args, int k, long index) {
    KEVAL_CONSTANT keval_layout *output = keval_tensor(args, args->input_count + k);
    return keval_position(output, output, index);
}

#endif
