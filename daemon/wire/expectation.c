/* Known failures. */
#include "daemon/wire/parts.h"

#include <math.h>

enum { CLASSES, CHECKS, MEMBERS };
static const char *const names[MEMBERS] = {"classes", "checks"};

bool kv_read_expectation(const kv_field *field, kv_expectation *expect) {
    static const char *const verdicts[] = {"pass", "fail"};
    if (!json_is_object(field->json)) {
        int choice = 0;
        if (field->json && !json_is_string(field->json))
            return kv_field_must_be(field, "\"fail\", or an object like {\"checks\":[\"values\"]}");
        bool known = kv_read_choice(field, "verdict", verdicts, 2, &choice);
        expect->fails = choice;
        return known;
    }
    kv_field at[MEMBERS];
    if (!kv_read_members(field, names, MEMBERS, at))
        return false;
    if (!at[CLASSES].json && !at[CHECKS].json)
        return kv_field_fail(&at[CLASSES],
                             "is missing: list the input classes to waive, or give \"checks\"");
    expect->fails = true;
    return kv_read_choices(&at[CLASSES], "input class", kv_class_names, KV_CLASS_TYPICAL,
                           KV_ELEMENT_CLASS_END, &expect->classes) &&
           kv_read_choices(&at[CHECKS], "check", kv_check_names, 0, KV_CHECK_END, &expect->checks);
}

void kv_write_expectation(kv_writer *out, const char *key, const kv_expectation *expect) {
    if (!expect->classes && !expect->checks) {
        if (expect->fails)
            kv_write_text(out, key, "fail");
        return;
    }
    kv_begin_object(out, key);
    if (expect->classes)
        kv_write_names(out, names[CLASSES], expect->classes, kv_class_names, KV_ELEMENT_CLASS_END);
    if (expect->checks)
        kv_write_names(out, names[CHECKS], expect->checks, kv_check_names, KV_CHECK_END);
    kv_end_object(out);
}

static unsigned checks_with(const kv_result *result, kv_outcome outcome) {
    unsigned checks = 0;
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        checks |= (unsigned)(result->checks[check] == outcome) << check;
    return checks;
}

/* The checks that are waived whole. Classes narrow the waiver of values to themselves. */
static unsigned whole_checks(const kv_expectation *expect) {
    return expect->classes ? expect->checks & ~(1U << KV_CHECK_VALUES) : expect->checks;
}

static bool was_put_to_the_test(const kv_expectation *expect, const kv_result *result) {
    for (int i = 0; i < KV_ELEMENT_CLASS_END; i++)
        if (expect->classes >> i & 1 && result->stats.by_class[i].elements > 0)
            return true;
    return whole_checks(expect) & checks_with(result, KV_PASSED);
}

/* A bias belongs to no class of inputs, so none waives it. */
static bool classes_hold_the_wrong_values(const kv_expectation *expect, const kv_result *result) {
    int64_t mismatches = 0;
    for (int i = 0; i < KV_ELEMENT_CLASS_END; i++)
        if (expect->classes >> i & 1)
            mismatches += result->stats.by_class[i].mismatches;
    kv_optional limit = result->limits.max_bias;
    return mismatches > 0 && mismatches == result->stats.mismatches &&
           !(limit.given && fabs(result->stats.bias) > limit.value);
}

/* A probe that ended in an error may hide any failure. */
static bool is_waived(const kv_expectation *expect, const kv_result *result) {
    unsigned waived = whole_checks(expect);
    if (classes_hold_the_wrong_values(expect, result))
        waived |= 1U << KV_CHECK_VALUES;
    unsigned failed = checks_with(result, KV_FAILED);
    return failed && !(failed & ~waived) && result->probes[KV_ERROR] == 0;
}

const char *kv_counts_as(const kv_expectation *expect, const kv_result *result) {
    bool any_failure = expect->fails && !expect->classes && !expect->checks;
    if (result->verdict == KV_PASS && (any_failure || was_put_to_the_test(expect, result)))
        return "xpass";
    if (result->verdict == KV_FAIL && (any_failure || is_waived(expect, result)))
        return "xfail";
    return kv_verdict_names[result->verdict];
}
