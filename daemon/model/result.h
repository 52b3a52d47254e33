/* What judging a job found. Start from all zeros; release with kv_result_free. */
#pragma once

#include "daemon/model/pooled.h"
#include "daemon/model/sample.h"
#include "daemon/model/spec.h"

enum {
    KV_MAX_WORST = 8,
    KV_MAX_DIAGNOSES = 6,
    KV_MAX_FAILURES = 20,
    KV_ULP_BINS = 10,
    KV_MAP_CELLS = 64,
    KV_MAP_SIDE = 16,
    KV_SUMMARY_SIZE = 640
};

typedef enum { KV_NO_VERDICT, KV_PASS, KV_FAIL, KV_SKIP, KV_ERROR, KV_VERDICT_END } kv_verdict;
extern const char *const kv_verdict_names[KV_VERDICT_END];

/* In rising order of weight, so that merging takes the larger. An absent check isn't shown. */
typedef enum { KV_ABSENT, KV_SKIPPED, KV_PASSED, KV_FAILED, KV_OUTCOME_END } kv_outcome;
extern const char *const kv_outcome_names[KV_OUTCOME_END];

/* Each bin's upper edge in ULPs, included. The last is infinite. */
extern const double kv_ulp_bin_edges[KV_ULP_BINS];

/* A sampler sets only `elements`. */
typedef struct {
    int64_t elements, mismatches, undefined;
    double max_ulp, max_abs_error, max_rel_error, rmse, mean_signed_ulp;
    double bias;       /* mean ULPs away from zero, relative to expected, over inexact elements */
    double limit_used; /* the largest error as a share of its limit; 0 where the limit is 0 */
    int64_t ulp_histogram[KV_ULP_BINS];
    struct {
        int64_t elements, mismatches;
    } by_class[KV_ELEMENT_CLASS_END];

    /* Mismatches in each of up to 64 equal slices of the output, in row-major order. */
    int map_cells;
    int64_t mismatch_map[KV_MAP_CELLS];

    kv_pooled pool; /* a plan has that of the probe that came nearest to its limits */
} kv_value_stats;

/* A defined op's errors over the last two axes of its output that are longer than 1. */
typedef struct {
    struct {
        char axis[KV_AXIS_NAME_SIZE];
        int cells; /* 0 if there is no map */
        int64_t width;
    } sides[2];
    uint8_t cells[KV_MAP_SIDE]
                 [KV_MAP_SIDE]; /* their RMS in spreads, where a mismatch counts as 100 */
} kv_error_map;

/* One output element. Only an elementwise op's has inputs. */
typedef struct {
    kv_shape index; /* coordinates */
    int input_count;
    kv_number inputs[KV_MAX_OPERANDS];
    kv_number expected, actual;
    double ulp;
    bool wrong;
} kv_worst;

typedef struct {
    const char *kind; /* a static name, such as "tail_unwritten" */
    char detail[256];
} kv_diagnosis;

/* How one of several outputs fared. */
typedef struct {
    int64_t elements, mismatches;
    double max_ulp, limit_used;
    kv_pooled pool; /* in a plan, of its probes */
} kv_output_stats;

typedef struct kv_failure kv_failure;

typedef struct {
    kv_verdict verdict;
    char summary[KV_SUMMARY_SIZE];
    kv_limits limits;
    unsigned passes_under;     /* bit N stands for rule N */
    kv_compute compute_needed; /* to pass a failure; KV_COMPUTE_END if none would */
    kv_outcome checks[KV_CHECK_END];
    kv_value_stats stats;
    kv_sample_stats sample;
    kv_error_map error_map;

    /* The limits, stats and worst elements are those of the first output that fails, or else of the
     * first. */
    int shown_output;
    kv_output_stats outputs[KV_MAX_OUTPUTS];

    /* The worst mismatches or, with none, the element with the largest error. */
    int worst_count;
    kv_worst worst[KV_MAX_WORST];

    int diagnosis_count;
    kv_diagnosis diagnoses[KV_MAX_DIAGNOSES];
    bool was_searched; /* for a single change that explains it */

    /* The fastest call, or a bench's median; a plan sums its probes'. 0 where unknown. */
    uint64_t kernel_ns, device_ns;
    uint64_t bytes_moved; /* in those calls, for a rate */
    uint64_t total_ns;
    kv_timing timing;

    /* Plans only. `probes` counts by verdict, with the total at KV_NO_VERDICT. */
    int64_t probes[KV_VERDICT_END];
    kv_offer *suggested; /* owned, or NULL: what the kernel's skips imply */

    /* Smallest first. A single case has only the case that it shrank to. */
    int failure_count;
    kv_failure *failures; /* owned */

    /* From the backend; empty where unknown. The log and the device may hold any bytes. */
    char isa[16], backend_hash[33], device[256];
    char *log; /* owned, or NULL */
} kv_result;

struct kv_failure {
    int probe; /* its number in the plan, or -1 for a case shrunk from one */
    kv_spec spec;
    kv_result result;
};

/* Adds a diagnosis, unless one of that kind is there or the list is full. */
void kv_result_diagnose(kv_result *result, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The diagnosis of that kind, or NULL. */
const kv_diagnosis *kv_result_diagnosis(const kv_result *result, const char *kind);

/* KV_CHECK_END if none failed. */
kv_check kv_first_failed_check(const kv_result *result);

void kv_result_free(kv_result *result);
