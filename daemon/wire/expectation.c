/* Known failures. */
#include "daemon/wire/parts.h"

#include <math.h>

static const char *const classes_name[] = {"classes"};

bool kv_read_expectation(const kv_field *field, kv_expectation *expect) {
    static const char *const verdicts[] = {"pass", "fail"};
    if (!json_is_object(field->json)) {
        int choice = 0;
        if (field->json && !json_is_string(field->json))
            return kv_field_must_be(field, "\"fail\", or an object like {\"classes\":[\"wide\"]}");
        bool known = kv_read_choice(field, "verdict", verdicts, 2, &choice);
        expect->fails = choice;
        return known;
    }
    kv_field classes;
    if (!kv_read_members(field, classes_name, 1, &classes))
        return false;
    if (!classes.json)
        return kv_field_fail(&classes, "is missing: list the input classes to waive");
    expect->fails = true;
    return kv_read_choices(&classes, "input class", kv_class_names, KV_CLASS_TYPICAL,
                           KV_ELEMENT_CLASS_END, &expect->classes);
}

void kv_write_expectation(kv_writer *out, const char *key, const kv_expectation *expect) {
    if (expect->classes) {
        kv_begin_object(out, key);
        kv_write_names(out, classes_name[0], expect->classes, kv_class_names, KV_ELEMENT_CLASS_END);
        kv_end_object(out);
    } else if (expect->fails) {
        kv_write_text(out, key, "fail");
    }
}

/* A crash, an overrun or a bias belongs to no class of inputs, so none waives it. */
static bool only_mismatches_fail(const kv_result *result) {
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if (check != KV_CHECK_VALUES && result->checks[check] == KV_FAILED)
            return false;
    kv_optional limit = result->limits.max_bias;
    return result->stats.mismatches > 0 && !(limit.given && fabs(result->stats.bias) > limit.value);
}

const char *kv_counts_as(const kv_expectation *expect, const kv_result *result) {
    int64_t elements = 0, mismatches = 0;
    for (int i = 0; i < KV_ELEMENT_CLASS_END; i++)
        if (expect->classes >> i & 1) {
            elements += result->stats.by_class[i].elements;
            mismatches += result->stats.by_class[i].mismatches;
        }
    bool any_failure = expect->fails && !expect->classes;
    if (result->verdict == KV_PASS && (any_failure || elements > 0))
        return "xpass";
    bool waived = mismatches == result->stats.mismatches && only_mismatches_fail(result);
    if (result->verdict == KV_FAIL && (any_failure || waived))
        return "xfail";
    return kv_verdict_names[result->verdict];
}
