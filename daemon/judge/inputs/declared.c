#include "daemon/judge/inputs/declared.h"

#include "daemon/definition/trace/trace.h"
#include "daemon/judge/inputs/random.h"

#include <math.h>

enum { IGNORED_ONE_IN = 7 };

/* A row runs along the last axis. The first pattern is typical, the next two wide, and the rest
 * special. */
typedef enum { PLAIN, SCALED, SHIFTED, CONSTANT, ZEROS, TIES, SPIKE, RISING, PATTERN_END } pattern;

typedef struct {
    pattern pattern;
    uint64_t word; /* the row's own randomness */
    int64_t mark;  /* one of its positions, often at an end */
} row;

kv_declared_source kv_declared_source_of(const kv_spec *spec, int k, const kv_shape *shape) {
    const kv_tensor_info *info = kv_tensor_info_of(spec, k);
    kv_dtype dtype = spec->inputs[k].dtype;
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    double range[2] = {traits->size == 1 ? (double)traits->min : fmax((double)traits->min, -100),
                       traits->size == 1 && !traits->is_float ? (double)kv_integer_top(dtype)
                                                              : 100};
    kv_error error;
    bool is_given = info->range[0] && kv_trace_range(spec, k, range, &error),
         has_normal = info->normal[1] > 0;
    int64_t length = shape->rank ? kv_max(shape->extents[shape->rank - 1], 1) : 1;
    return (kv_declared_source){spec,
                                k,
                                dtype == KV_BOOL ? KV_MASK : info->domain,
                                is_given || (!traits->is_float && !has_normal),
                                !is_given && info->domain == KV_POSITIVE ? 1 : range[0],
                                range[1] - (is_given && info->domain == KV_INDEX),
                                has_normal ? info->normal[0] : info->domain == KV_POSITIVE,
                                has_normal ? info->normal[1] : 1,
                                length,
                                kv_shape_elements(shape) / length};
}

/* A lone row, such as a weight, stays plain among mixed inputs, lest it silence every result. */
static row row_of(const kv_declared_source *source, int64_t number) {
    kv_input_class input_class = source->spec->inputs[source->k].input_class;
    if (input_class == KV_CLASS_TYPICAL ||
        (input_class == KV_CLASS_MIXED && source->rows == 1 && source->domain == KV_REAL))
        return (row){.pattern = PLAIN};
    uint64_t word =
        kv_random_word(source->spec->seed, KV_STREAM_DECLARED + (uint32_t)source->k, number);
    int choice = (int)(word & 0xffff), end = (int)(word >> 16 & 3);
    row found = {input_class == KV_CLASS_WIDE      ? (choice % 4 ? SCALED : SHIFTED)
                 : input_class == KV_CLASS_SPECIAL ? CONSTANT + choice % (PATTERN_END - CONSTANT)
                 : choice % 2                      ? PLAIN
                                                   : choice / 2 % PATTERN_END,
                 word,
                 end == 0   ? 0
                 : end == 1 ? source->row_length - 1
                            : kv_random_between(word, 0, source->row_length - 1)};
    found.pattern = found.pattern == ZEROS && source->rows == 1 && source->domain == KV_REAL
                        ? TIES
                        : found.pattern;
    return found;
}

/* In standard deviations from the mean. */
static double draw_score(const kv_declared_source *source, const row *own, int64_t position,
                         double score) {
    switch (own->pattern) {
    case CONSTANT:
        return kv_random_normal(own->word);
    case SCALED:
        return score * (double)(1 << kv_random_between(own->word, 0, 11)) / 256;
    case SHIFTED:
        return score + (own->word >> 63 ? 8 : -8);
    case ZEROS:
        return 0;
    case TIES:
        return nearbyint(score);
    case SPIKE:
        return position == own->mark ? score + 16 : score;
    case RISING:
        return score / 4 + 6 * (double)position / (double)source->row_length - 3;
    default:
        return score;
    }
}

/* From 0 to 1: even, skewed to either end, repeated, or at the very ends. */
static double draw_share(const kv_declared_source *source, const row *own, int64_t position,
                         uint64_t word) {
    double unit = kv_random_unit(own->pattern == CONSTANT ? own->word : word),
           skewed = unit * unit * unit * unit;
    switch (own->pattern) {
    case SCALED:
        return skewed;
    case SHIFTED:
        return 1 - skewed;
    case ZEROS:
        return unit < 0.5;
    case TIES:
        return floor(unit * 4) / 3;
    case SPIKE:
        return position == own->mark ? 1 : skewed / 8;
    case RISING:
        return (double)position / (double)kv_max(source->row_length - 1, 1);
    default:
        return unit;
    }
}

static bool draw_flag(const row *own, int64_t position, uint64_t word) {
    static const double densities[] = {
        [PLAIN] = 0.7, [SCALED] = 0.1, [SHIFTED] = 0.97, [CONSTANT] = 1, [ZEROS] = 0};
    if (own->pattern < TIES)
        return kv_random_unit(word) < densities[own->pattern];
    return own->pattern == TIES    ? position <= own->mark
           : own->pattern == SPIKE ? position == own->mark
                                   : position >= own->mark;
}

static double draw(const kv_declared_source *source, const row *own, int64_t position,
                   uint64_t word, double score) {
    const kv_dtype_traits *traits = &kv_dtypes[source->spec->inputs[source->k].dtype];
    if (source->domain == KV_MASK)
        return draw_flag(own, position, word);
    if (source->has_range) {
        double span = source->high - source->low + !traits->is_float;
        double value = source->low + span * draw_share(source, own, position, word);
        return fmin(traits->is_float ? value : floor(value), source->high);
    }
    double value = source->mean + source->deviation * draw_score(source, own, position, score);
    if (source->domain == KV_POSITIVE)
        value =
            fmax(fabs(value) + source->deviation / 16, traits->is_float ? traits->min_normal : 1);
    return traits->is_float ? fmax(fmin(value, traits->max_finite), -traits->max_finite)
                            : nearbyint(value);
}

/* A catalogue op's indices are sometimes its ignore_index, which may lie outside their range. */
static int ignored_index_param(const kv_declared_source *source) {
    const kv_op *op = source->spec->op;
    return source->domain == KV_INDEX && !op->is_custom ? kv_op_param_index(op, "ignore_index")
                                                        : -1;
}

/* Most rows are plain, and this gives them what `draw` would, many times as fast. */
KV_HOT static void draw_plain(const kv_declared_source *source, int64_t count, double *scores) {
    double mean = source->mean, deviation = source->deviation,
           most = kv_dtypes[source->spec->inputs[source->k].dtype].max_finite;
    for (int64_t i = 0; i < count; i++) {
        double value = mean + deviation * scores[i];
        scores[i] = value > most ? most : value < -most ? -most : value;
    }
}

void kv_declared_draw(const kv_declared_source *source, int64_t first, int64_t count,
                      const uint64_t *words, double *reals, int64_t *integers) {
    kv_dtype dtype = source->spec->inputs[source->k].dtype;
    bool is_normal = source->domain == KV_REAL && !source->has_range && kv_dtypes[dtype].is_float;
    int ignored = ignored_index_param(source);
    kv_random_normals(words, count, reals);
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t position = (first + done) % source->row_length;
        row own = row_of(source, (first + done) / source->row_length);
        run = kv_min(count - done, source->row_length - position);
        if (is_normal && own.pattern == PLAIN)
            draw_plain(source, run, reals + done);
        else
            for (int64_t i = done; i < done + run; i++)
                reals[i] = draw(source, &own, position++, words[i], reals[i]);
    }
    for (int64_t i = 0; ignored >= 0 && i < count; i++)
        reals[i] = words[i] % IGNORED_ONE_IN ? reals[i] : source->spec->params[ignored].real;
    for (int64_t i = 0; !kv_dtypes[dtype].is_float && i < count; i++)
        integers[i] = kv_number_saturated(kv_number_real(reals[i]), dtype);
}
