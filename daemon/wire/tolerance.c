/* A tolerance as it is written, and the limits that it comes to. */
#include "daemon/wire/parts.h"

enum {
    BASE,
    ULP,
    ATOL,
    RTOL,
    MAX_MISMATCH_RATIO,
    MAX_BIAS,
    ALPHA,
    SIGNED_ZERO,
    FLUSH_SUBNORMALS,
    COMPUTE,
    TESTS,
    FIELD_END
};

static const char *const names[FIELD_END] = {"base",
                                             "ulp",
                                             "atol",
                                             "rtol",
                                             "max_mismatch_ratio",
                                             "max_bias",
                                             "alpha",
                                             "signed_zero",
                                             "flush_subnormals",
                                             "compute",
                                             "tests"};

static bool read_limit(const kv_field *field, kv_optional *limit) {
    limit->given = field->json;
    return kv_read_real(field, &limit->value);
}

static bool read_rule(const kv_field *field, kv_rule *rule) {
    int choice = KV_RULE_UNNAMED;
    bool known = kv_read_choice(field, "rule", kv_rule_names, KV_RULE_END, &choice);
    *rule = choice;
    return known;
}

static bool read_object(const kv_field *object, kv_tolerance *tolerance) {
    kv_field at[FIELD_END];
    int compute = 0;
    bool read =
        kv_read_members(object, names, FIELD_END, at) && read_rule(&at[BASE], &tolerance->base) &&
        read_limit(&at[ULP], &tolerance->ulp) && read_limit(&at[ATOL], &tolerance->atol) &&
        read_limit(&at[RTOL], &tolerance->rtol) &&
        read_limit(&at[MAX_MISMATCH_RATIO], &tolerance->max_mismatch_ratio) &&
        read_limit(&at[MAX_BIAS], &tolerance->max_bias) &&
        read_limit(&at[ALPHA], &tolerance->alpha) &&
        kv_read_flag(&at[SIGNED_ZERO], &tolerance->signed_zero) &&
        kv_read_flag(&at[FLUSH_SUBNORMALS], &tolerance->flush_subnormals) &&
        kv_read_choice(&at[COMPUTE], "compute type", kv_compute_names, KV_COMPUTE_END, &compute) &&
        kv_read_choices(&at[TESTS], "test", kv_check_names, KV_CHECK_SUPPORT, KV_CHECK_SEEDING + 1,
                        &tolerance->tests);
    tolerance->compute = compute;
    return read;
}

bool kv_read_tolerance(const kv_field *field, kv_tolerance *tolerance) {
    if (!field->json)
        return true;
    if (kv_field_is_number(field))
        return read_limit(field, &tolerance->atol);
    if (json_is_string(field->json))
        return read_rule(field, &tolerance->base);
    if (!json_is_object(field->json))
        return kv_field_must_be(field, "a number, a rule's name or an object");
    return read_object(field, tolerance);
}

static void write_limit(kv_writer *out, const char *name, kv_optional limit) {
    if (limit.given)
        kv_write_real(out, name, limit.value);
}

static void write_flag(kv_writer *out, const char *name, bool flag) {
    if (flag)
        kv_write_flag(out, name, true);
}

static void write_all_but_base(kv_writer *out, const kv_tolerance *tolerance) {
    write_limit(out, names[ULP], tolerance->ulp);
    write_limit(out, names[ATOL], tolerance->atol);
    write_limit(out, names[RTOL], tolerance->rtol);
    write_limit(out, names[MAX_MISMATCH_RATIO], tolerance->max_mismatch_ratio);
    write_limit(out, names[MAX_BIAS], tolerance->max_bias);
    write_limit(out, names[ALPHA], tolerance->alpha);
    write_flag(out, names[SIGNED_ZERO], tolerance->signed_zero);
    write_flag(out, names[FLUSH_SUBNORMALS], tolerance->flush_subnormals);
    if (tolerance->compute)
        kv_write_text(out, names[COMPUTE], kv_compute_names[tolerance->compute]);
    if (tolerance->tests)
        kv_write_names(out, names[TESTS], tolerance->tests, kv_check_names, KV_CHECK_END);
}

void kv_write_tolerance(kv_writer *out, const char *key, const kv_tolerance *tolerance) {
    size_t place = kv_begin_object(out, key), start = out->used;
    write_all_but_base(out, tolerance);
    if (tolerance->base && out->used > start)
        kv_write_text(out, names[BASE], kv_rule_names[tolerance->base]);
    if (!kv_end_or_omit_object(out, place))
        kv_write_text(out, key, kv_rule_names[tolerance->base ? tolerance->base : KV_RULE_DEFAULT]);
}

void kv_write_limits(kv_writer *out, const char *key, const kv_limits *limits) {
    kv_begin_object(out, key);
    write_all_but_base(out, &(kv_tolerance){.ulp = limits->ulp,
                                            .atol = limits->atol,
                                            .rtol = limits->rtol,
                                            .max_mismatch_ratio = limits->max_mismatch_ratio,
                                            .max_bias = limits->max_bias,
                                            .signed_zero = limits->signed_zero,
                                            .flush_subnormals = limits->flush_subnormals,
                                            .compute = limits->compute,
                                            .alpha = limits->alpha,
                                            .tests = limits->tests});
    write_limit(out, "max_relative", limits->max_relative);
    write_limit(out, "mean_relative", limits->mean_relative);
    write_limit(out, "max_false_zeros", limits->max_false_zeros);
    write_flag(out, "derived_bound", limits->derived_bound);
    kv_end_object(out);
}
