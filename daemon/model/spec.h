/* A job's description. All zeros means "omitted": a parser sets what the user wrote, and
 * kv_spec_validate checks it and fills in the rest. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/model/offer.h"
#include "daemon/model/timing.h"
#include "daemon/model/tolerance.h"
#include "kernels/tensor/view.h"

enum {
    KV_MAX_INPUTS = 32,
    KV_MAX_OUTPUTS = 16,
    KV_MAX_TENSORS = KV_MAX_INPUTS + KV_MAX_OUTPUTS,
    KV_MAX_OPERANDS = 3, /* of an elementwise op */
    KV_MAX_PARAMS = 16,
    KV_NAME_SIZE = 96,
    KV_NEWEST_GENERATOR = 2,
    KV_PLANNER = 2, /* rises when a plan's probes change, since their numbers name stored files */
    KV_MAX_REPEAT = 1000
};

typedef enum {
    KV_CLASS_NONE,
    KV_CLASS_TYPICAL, /* an element's class is one of these three, or none for other fills */
    KV_CLASS_WIDE,
    KV_CLASS_SPECIAL,
    KV_CLASS_MIXED,
    KV_CLASS_EXHAUSTIVE,
    KV_CLASS_END,
    KV_ELEMENT_CLASS_END = KV_CLASS_MIXED
} kv_input_class;
extern const char *const kv_class_names[KV_CLASS_END];

typedef enum {
    KV_FILL_NONE,
    KV_FILL_CLASS,
    KV_FILL_UNIFORM,  /* range: low, high */
    KV_FILL_NORMAL,   /* range: mean, standard deviation */
    KV_FILL_INTEGERS, /* range: whole numbers, both ends included, in any dtype */
    KV_FILL_VALUES,
    KV_FILL_BITS, /* values: each an element's bit pattern */
    KV_FILL_UPLOAD,
    KV_FILL_END
} kv_fill;
extern const char *const kv_fill_names[KV_FILL_END];

typedef struct {
    kv_dtype dtype;
    kv_shape shape;

    kv_fill fill;
    kv_input_class input_class;
    kv_number range[2];
    kv_number *values; /* owned */
    int64_t value_count;

    bool has_storage, has_strides;
    kv_shape storage;
    kv_shape strides; /* one per axis */
    int64_t offset;   /* may stand without strides */
    bool ignore_padding;

    /* An output that the kernel writes over input number `alias`. */
    bool in_place;
    int alias;

    /* Derived. `along` is the position of the axis that the op works along, or -1. */
    kv_layout layout;
    int along;
} kv_tensor_spec;

typedef enum { KV_SINGLE_CASE, KV_STANDARD_PLAN, KV_DEEP_PLAN } kv_plan_kind;

typedef struct kv_op kv_op;

typedef struct {
    const kv_op *op;
    kv_counted *op_owner;           /* held, where the job defines its op */
    char custom_name[KV_NAME_SIZE]; /* "custom:NAME", for the custom op */
    kv_dtype dtype;

    /* How many of the first tensors were given shapes. With none, the job is a plan. */
    int shape_count;
    kv_plan_kind plan;

    kv_offer offer;
    double min_coverage; /* the share of a plan's probes that must run */

    /* One list, which kv_spec_resize keeps: the inputs, and then the outputs. Before validation it
     * has the tensors given. After it, a single case has one per input, the scalar last; a plan
     * keeps the inputs it was given, whose fills replace its probes' own. */
    int input_count, output_count;
    union {
        kv_tensor_spec *tensors, *inputs; /* owned */
    };
    kv_tensor_spec *outputs;
    kv_input_class input_class; /* for inputs without a fill; a plan keeps it unset if omitted */

    bool has_scalar;
    bool scalar_drawn; /* derived from the seed, so no part of the case's identity */
    kv_number scalar;

    /* In the op's order. Validation sets every value; a plan varies those not given. */
    kv_number params[KV_MAX_PARAMS];
    bool param_given[KV_MAX_PARAMS];

    uint64_t seed; /* the caller draws one if the user gave none */
    int generator;
    kv_tolerance tolerance;
    char backend[KV_NAME_SIZE];
    int repeat;
    double timeout_s;
    bool keep;
    kv_bench bench;
    char baseline[KV_NAME_SIZE]; /* the backend that is timed in turns with it, or empty */
} kv_spec;

void kv_spec_copy(kv_spec *copy, const kv_spec *spec);
void kv_spec_free(kv_spec *spec);

/* A copy with no tensors. */
void kv_spec_copy_settings(kv_spec *copy, const kv_spec *spec);

/* Drops tensors from the end of each part of the list, or adds blank ones. */
void kv_spec_resize(kv_spec *spec, int inputs, int outputs);

static inline int kv_tensor_count(const kv_spec *spec) {
    return spec->input_count + spec->output_count;
}

/* The inputs that aren't the scalar. */
static inline int kv_spec_operands(const kv_spec *spec) {
    return spec->input_count - spec->has_scalar;
}

/* Of a validated single case's largest tensor. */
int64_t kv_spec_elements(const kv_spec *spec);

bool kv_spec_is_exhaustive(const kv_spec *spec);

bool kv_tensor_has_layout(const kv_tensor_spec *tensor);

/* Replaces a tensor's fill. */
void kv_fill_class(kv_tensor_spec *tensor, kv_input_class input_class);
void kv_fill_range(kv_tensor_spec *tensor, kv_fill fill, double first, double second);
void kv_fill_values(kv_tensor_spec *tensor, const kv_number *values, int64_t count);
void kv_fill_copy(kv_tensor_spec *tensor, const kv_tensor_spec *from, int64_t most_values);

/* Of a validated single case's tensor. */
uint64_t kv_tensor_bytes(const kv_tensor_spec *tensor);
kv_view kv_tensor_view(const kv_tensor_spec *tensor, void *storage);
