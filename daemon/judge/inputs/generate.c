#include "daemon/judge/inputs/generate.h"

#include "daemon/judge/inputs/classes.h"
#include "daemon/judge/inputs/declared.h"
#include "daemon/judge/inputs/packed.h"
#include "daemon/judge/inputs/parts.h"
#include "daemon/judge/inputs/random.h"
#include "daemon/judge/inputs/row_values.h"
#include "daemon/judge/inputs/uniform.h"

#include <math.h>

typedef struct {
    const kv_spec *spec;
    int k;
    kv_view view; /* the distinct elements, coalesced */
    int64_t elements, base;
    const kv_chunk_hook *hook;
    kv_class_source source;
    kv_declared_source declared;
} input_job;

static void draw_whole(const kv_tensor_spec *input, int64_t count, const uint64_t *words,
                       double *reals, int64_t *integers) {
    int64_t low = kv_number_widened(input->range[0]), high = kv_number_widened(input->range[1]);
    for (int64_t i = 0; i < count; i++)
        integers[i] = kv_random_between(words[i], low, high);
    for (int64_t i = 0; kv_dtypes[input->dtype].is_float && i < count; i++)
        reals[i] = (double)integers[i];
}

static void draw_normal(const kv_tensor_spec *input, int64_t count, const uint64_t *words,
                        double *reals, int64_t *integers) {
    const kv_dtype_traits *traits = &kv_dtypes[input->dtype];
    double mean = input->range[0].real, deviation = input->range[1].real;
    kv_random_normals(words, count, reals);
    for (int64_t i = 0; i < count; i++)
        reals[i] = mean + deviation * reals[i];
    for (int64_t i = 0; !traits->is_float && i < count; i++)
        integers[i] = kv_number_saturated(kv_number_real(nearbyint(reals[i])), input->dtype);
}

static void write_values(const input_job *job, int64_t first, int64_t count) {
    const kv_tensor_spec *input = &job->spec->inputs[job->k];
    size_t size = kv_dtypes[input->dtype].size;
    kv_dtype stored = input->fill == KV_FILL_BITS ? kv_unsigned_of_size(size) : input->dtype;
    int64_t period = kv_min(input->value_count, count);
    uint64_t packed[KV_BLOCK];
    for (int64_t i = 0; i < count; i++) {
        char *element = (char *)packed + (size_t)i * size;
        if (i >= period)
            memcpy(element, element - (size_t)period * size, size);
        else
            kv_number_store(stored, input->values[(job->base + first + i) % input->value_count],
                            element);
    }
    kv_view_scatter(&job->view, first, count, packed);
}

/* The first input takes the index's low bits, and each later one the next. */
KV_HOT static void write_patterns(const input_job *job, int64_t first, int64_t count) {
    int shift = 0, bits = kv_pattern_bits(&job->spec->inputs[job->k]);
    for (int k = 0; k < job->k; k++)
        shift += kv_pattern_bits(&job->spec->inputs[k]);
    uint32_t scratch[KV_BLOCK], start = (uint32_t)(job->base + first),
                                mask = UINT32_MAX >> (32 - bits);
    void *packed = kv_view_target(&job->view, first, count, scratch);
    for (int64_t i = 0; i < count; i++) {
        uint32_t pattern = (start + (uint32_t)i) >> shift & mask;
        if (bits == 32)
            ((uint32_t *)packed)[i] = pattern;
        else if (bits == 16)
            ((uint16_t *)packed)[i] = (uint16_t)pattern;
        else
            ((uint8_t *)packed)[i] = (uint8_t)pattern;
    }
    if (packed == scratch)
        kv_view_scatter(&job->view, first, count, scratch);
}

/* An elementwise op's classes, and a narrow dtype's uniform values, are drawn ready packed. */
static bool is_drawn_packed(const input_job *job) {
    const kv_tensor_spec *input = &job->spec->inputs[job->k];
    return input->fill == KV_FILL_CLASS
               ? job->spec->op->elementwise != NULL
               : input->fill == KV_FILL_UNIFORM && kv_dtypes[input->dtype].size <= 4;
}

static void write_packed(const input_job *job, int64_t first, int64_t count) {
    const kv_tensor_spec *input = &job->spec->inputs[job->k];
    _Alignas(64) uint64_t scratch[KV_BLOCK];
    void *packed = kv_view_target(&job->view, first, count, scratch);
    if (input->fill == KV_FILL_CLASS) {
        kv_class_draw(&job->source, first, count, packed);
    } else {
        kv_half_words random;
        kv_random_halves(job->spec, job->k, job->base + first, count, &random);
        kv_uniform_draw_narrow(input->dtype, input->range, count, random.halves, packed);
    }
    if (packed == scratch)
        kv_view_scatter(&job->view, first, count, scratch);
}

static void write_drawn(const input_job *job, int64_t first, int64_t count) {
    const kv_tensor_spec *input = &job->spec->inputs[job->k];
    bool is_float = kv_dtypes[input->dtype].is_float,
         is_row_class = input->fill == KV_FILL_CLASS && job->spec->op->rows;
    _Alignas(64) uint64_t words[KV_BLOCK];
    _Alignas(64) double reals[KV_BLOCK];
    _Alignas(64) int64_t integers[KV_BLOCK];
    if (!is_row_class)
        kv_random_words(job->spec, KV_STREAM_INPUT + (uint32_t)job->k, job->base + first, count,
                        words);
    if (is_row_class)
        kv_rows_generate(job->spec, job->k, first, count, reals, integers);
    else if (input->fill == KV_FILL_CLASS)
        kv_packed_draw(&job->declared, first, count, words, reals, integers);
    else if (input->fill == KV_FILL_NORMAL)
        draw_normal(input, count, words, reals, integers);
    else if (input->fill == KV_FILL_UNIFORM && is_float)
        kv_uniform_draw(input->range, count, words, reals);
    else
        draw_whole(input, count, words, reals, integers);
    if (is_float)
        kv_view_write_reals(&job->view, first, count, reals);
    else
        kv_view_write_integers(&job->view, first, count, integers);
}

static void write_chunk(void *context, int64_t chunk) {
    const input_job *job = context;
    const kv_tensor_spec *input = &job->spec->inputs[job->k];
    int64_t end = kv_min(job->elements, (chunk + 1) * KV_CHUNK);
    for (int64_t first = chunk * KV_CHUNK; first < end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, end - first);
        if (input->values)
            write_values(job, first, count);
        else if (input->input_class == KV_CLASS_EXHAUSTIVE)
            write_patterns(job, first, count);
        else if (is_drawn_packed(job))
            write_packed(job, first, count);
        else
            write_drawn(job, first, count);
    }
    if (job->hook)
        job->hook->function(job->hook->context, chunk);
}

/* Padding spoils the result of a kernel that reads it, without making a division trap. */
static uint64_t padding_of(kv_dtype dtype) {
    uint64_t element = 0;
    kv_number_store(dtype,
                    kv_dtypes[dtype].is_float ? kv_number_real(NAN)
                                              : kv_number_integer(0x5555555555555555),
                    &element);
    return element;
}

kv_layout kv_distinct_layout(const kv_tensor_spec *input) {
    kv_layout layout = input->layout;
    for (int axis = 0; axis < layout.shape.rank; axis++)
        if (layout.strides[axis] == 0 && layout.shape.extents[axis] > 1)
            layout.shape.extents[axis] = 1;
    return layout;
}

bool kv_run_in_order(kv_executor *executor, int64_t chunks, kv_chunk_function *function,
                     void *context) {
    for (int64_t chunk = 0; chunk < chunks && !executor->is_cancelled(executor); chunk++)
        function(context, chunk);
    return !executor->is_cancelled(executor);
}

static bool generate_input(const kv_operands *operands, int k, int64_t base, kv_executor *executor,
                           const kv_chunk_hook *hook) {
    const kv_tensor_spec *input = &operands->spec->inputs[k];
    kv_layout layout = operands->spec->op->rows ? input->layout : kv_distinct_layout(input);
    input_job job; /* not zeroed: the source is large, and most fills don't use it */
    job.spec = operands->spec;
    job.k = k;
    job.view = (kv_view){input->dtype, kv_layout_coalesce(&layout), operands->inputs[k].storage};
    job.elements = kv_shape_elements(&layout.shape);
    job.base = base;
    bool is_whole = kv_layout_is_packed(&layout) && layout.storage == job.elements;
    job.hook = is_whole && !kv_may_repair(job.spec, k) ? hook : NULL;
    if (input->fill == KV_FILL_CLASS && job.spec->op->elementwise)
        kv_class_source_init(&job.source, job.spec, k, job.elements, base);
    if (input->fill == KV_FILL_CLASS && job.spec->op->steps)
        job.declared = kv_declared_source_of(job.spec, k, &layout.shape);
    bool overlaps = kv_layout_may_overlap(&layout);
    if ((overlaps || layout.storage != job.elements) &&
        !kv_storage_fill(&job.view, padding_of(job.view.dtype), executor))
        return false;
    return (overlaps ? kv_run_in_order : executor->run)(
        executor, kv_divide_up(job.elements, KV_CHUNK), write_chunk, &job);
}

bool kv_input_generate(const kv_operands *operands, int k, kv_executor *executor) {
    return generate_input(operands, k, 0, executor, NULL);
}

bool kv_inputs_generate(const kv_operands *operands, int64_t base, kv_executor *executor,
                        const kv_chunk_hook *hooks) {
    for (int k = 0; k < operands->spec->input_count; k++)
        if (operands->spec->inputs[k].fill != KV_FILL_UPLOAD &&
            !generate_input(operands, k, base, executor, hooks ? &hooks[k] : NULL))
            return false;
    return kv_repair_undefined(operands, executor);
}
