/* The kevald plugin ABI, version 1.
 *
 * A plugin is a shared object that exports keval_run_v1. Pointers are host memory, valid during
 * the call and aligned to the element's size only. Calls come one at a time, on one thread, and
 * the work must be finished on return. */
#ifndef KEVAL_PLUGIN_H
#define KEVAL_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What keval_run_v1 returns. */
enum {
    KEVAL_OK = 0,          /* the output is written, and will be judged */
    KEVAL_UNSUPPORTED = 1, /* this op, dtype or layout isn't offered: skip */
    KEVAL_FAILED = 2,      /* the kernel went wrong: fail */
    KEVAL_UNAVAILABLE = 3  /* not the kernel's fault, such as no device: error */
};

/* DLDataType codes from DLPack 1.x, which older DLPack headers lack. Each has 8 bits. */
enum { KEVAL_DL_BOOL = 6, KEVAL_DL_FLOAT8_E4M3FN = 10, KEVAL_DL_FLOAT8_E5M2 = 12 };

/* An op's attribute, in both forms. `integer` is exact for whole numbers and saturates. In a uint64
 * job it reaches 2^64 - 1: cast it to uint64_t, unless `value` is negative. */
typedef struct {
    const char *name;
    double value;
    int64_t integer;
} keval_param;

/* A tensor's storage and canaries. A device plugin copies whole spans there and back, so that
 * overruns on the device show. */
typedef struct {
    void *base;
    uint64_t bytes;
} keval_span;

typedef struct {
    uint32_t size; /* of this struct; fields are only ever appended */
    int32_t input_count, output_count, param_count;
    const char *op;         /* canonical name */
    const char *argument;   /* the operator's ARGUMENT, or "" */
    const DLTensor *inputs; /* own shapes, not broadcast; strides never NULL; byte_offset 0 */
    const DLTensor *outputs;
    const keval_param *params; /* all of the op's, defaults filled in */
    const keval_span *input_spans, *output_spans;
    uint64_t seed;      /* for samplers */
    uint64_t device_ns; /* out, optional: time on the device */
    int32_t unguarded;  /* out: 1 if it ran on copies smaller than the spans */
    char message[256];  /* out, optional */
} keval_call;

__attribute__((visibility("default"))) int keval_run_v1(keval_call *call);

/* Optional: the device and driver, recorded with each result. */
__attribute__((visibility("default"))) const char *keval_describe_v1(const char *argument);

/* Including this header exports its revision. Revision 2 added calls with a dtype for each tensor,
 * several outputs, an output in place, and uint16, uint32 and uint64: so check `output_count` and
 * every dtype. A plugin that lacks the symbol is never given such a call. */
__attribute__((weak, visibility("default"))) int keval_revision_v1 = 2;

#ifdef __cplusplus
}
#endif

#endif
