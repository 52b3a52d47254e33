#include "daemon/jobs/shrinking.h"

#include "daemon/judge/explain/shrink.h"
#include "daemon/wire/document.h"
#include "daemon/wire/field.h"

#include <string.h>

typedef struct {
    kv_shrink_oracle oracle;
    const char *check, *answers;
    char *reply;
} replay;

static kv_shrink_answer recall(kv_shrink_oracle *oracle, const kv_spec *candidate) {
    replay *self = (replay *)oracle;
    if (*self->answers)
        return *self->answers++ == '1' ? KV_FAILS_ALIKE : KV_FAILS_OTHERWISE;
    self->reply = kv_shrink_step_text(self->check, candidate);
    return KV_STOP_SHRINKING;
}

static const char *first_failed_check(const json_t *failure) {
    for (kv_check check = 0; check < KV_CHECK_END; check++) {
        const char *outcome = json_string_value(
            json_object_get(json_object_get(failure, "checks"), kv_check_names[check]));
        if (outcome && strcmp(outcome, kv_outcome_names[KV_FAILED]) == 0)
            return kv_check_names[check];
    }
    return NULL;
}

/* Only its inputs. */
static kv_worst read_worst(const json_t *failure) {
    const json_t *element = json_array_get(json_object_get(failure, "worst"), 0);
    kv_error ignored;
    kv_field inputs = {json_object_get(element, "inputs"), .error = &ignored};
    kv_worst worst = {.wrong = json_is_true(json_object_get(element, "wrong"))};
    for (size_t k = 0; worst.wrong && k < json_array_size(inputs.json) && k < KV_MAX_OPERANDS;
         k++) {
        kv_field input = kv_field_item(&inputs, k);
        worst.input_count += kv_read_number(&input, &worst.inputs[k]);
    }
    return worst;
}

char *kv_shrink_step(const kv_stored_job *job, const char *answers, kv_error *error) {
    const json_t *failure = job->request.spec.plan
                                ? json_array_get(json_object_get(job->document, "failures"), 0)
                                : job->document;
    replay search = {{recall}, first_failed_check(failure), .answers = answers};
    kv_request failing;
    kv_spec smallest;
    if (answers[strspn(answers, "01")] || strlen(answers) > KV_MAX_SHRINK_TRIES)
        kv_invalid(error, "", "failed has a 1 or a 0 for each case tried so far, up to %d",
                   KV_MAX_SHRINK_TRIES);
    else if (!search.check)
        kv_fail(error, KV_CONFLICT, "the job hasn't failed, so there is nothing to shrink");
    else if (kv_request_recover(failure, &failing, error)) {
        kv_worst worst = read_worst(failure);
        if (kv_shrink(&failing.spec, &worst, &search.oracle, &smallest))
            kv_spec_free(&smallest);
        kv_request_free(&failing);
        return search.reply ? search.reply : kv_shrink_step_text(search.check, NULL);
    }
    return NULL;
}
