/* A tolerance as it is written, and the limits that it comes to. */
#include "daemon/wire/document.h"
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

static const char *const compute_names[] = {"", "tf32"};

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
    bool read = kv_read_members(object, names, FIELD_END, at) &&
                read_rule(&at[BASE], &tolerance->base) && read_limit(&at[ULP], &tolerance->ulp) &&
                read_limit(&at[ATOL], &tolerance->atol) &&
                read_limit(&at[RTOL], &tolerance->rtol) &&
                read_limit(&at[MAX_MISMATCH_RATIO], &tolerance->max_mismatch_ratio) &&
                read_limit(&at[MAX_BIAS], &tolerance->max_bias) &&
                read_limit(&at[ALPHA], &tolerance->alpha) &&
                kv_read_flag(&at[SIGNED_ZERO], &tolerance->signed_zero) &&
                kv_read_flag(&at[FLUSH_SUBNORMALS], &tolerance->flush_subnormals) &&
                kv_read_choice(&at[COMPUTE], "compute type", compute_names, 2, &compute) &&
                kv_read_choices(&at[TESTS], "test", kv_check_names, KV_CHECK_SUPPORT,
                                KV_CHECK_SEEDING + 1, &tolerance->tests);
    tolerance->tf32 = compute;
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

static void set_limit(json_t *json, const char *name, kv_optional limit) {
    if (limit.given)
        kv_json_set(json, name, kv_json_real(limit.value));
}

static void set_flag(json_t *json, const char *name, bool flag) {
    if (flag)
        kv_json_set(json, name, json_true());
}

static void set_all_but_base(json_t *json, const kv_tolerance *tolerance) {
    set_limit(json, names[ULP], tolerance->ulp);
    set_limit(json, names[ATOL], tolerance->atol);
    set_limit(json, names[RTOL], tolerance->rtol);
    set_limit(json, names[MAX_MISMATCH_RATIO], tolerance->max_mismatch_ratio);
    set_limit(json, names[MAX_BIAS], tolerance->max_bias);
    set_limit(json, names[ALPHA], tolerance->alpha);
    set_flag(json, names[SIGNED_ZERO], tolerance->signed_zero);
    set_flag(json, names[FLUSH_SUBNORMALS], tolerance->flush_subnormals);
    if (tolerance->tf32)
        kv_json_set(json, names[COMPUTE], json_string(compute_names[1]));
    if (tolerance->tests)
        kv_json_set(json, names[TESTS],
                    kv_json_names(tolerance->tests, kv_check_names, KV_CHECK_END));
}

json_t *kv_tolerance_json(const kv_tolerance *tolerance) {
    json_t *json = json_object();
    set_all_but_base(json, tolerance);
    if (json_object_size(json) == 0) {
        json_decref(json);
        return json_string(kv_rule_names[tolerance->base ? tolerance->base : KV_RULE_DEFAULT]);
    }
    if (tolerance->base)
        kv_json_set(json, names[BASE], json_string(kv_rule_names[tolerance->base]));
    return json;
}

json_t *kv_limits_json(const kv_limits *limits) {
    json_t *json = json_object();
    set_all_but_base(json, &(kv_tolerance){.ulp = limits->ulp,
                                           .atol = limits->atol,
                                           .rtol = limits->rtol,
                                           .max_mismatch_ratio = limits->max_mismatch_ratio,
                                           .max_bias = limits->max_bias,
                                           .signed_zero = limits->signed_zero,
                                           .flush_subnormals = limits->flush_subnormals,
                                           .tf32 = limits->tf32,
                                           .alpha = limits->alpha,
                                           .tests = limits->tests});
    set_limit(json, "max_relative", limits->max_relative);
    set_limit(json, "mean_relative", limits->mean_relative);
    set_limit(json, "max_false_zeros", limits->max_false_zeros);
    set_flag(json, "derived_bound", limits->derived_bound);
    return json;
}
