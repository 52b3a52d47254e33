#include "daemon/backend/outcome.h"

#include "daemon/backend/capture.h"

#include <criterion/criterion.h>
#include <signal.h>

static const kv_runner_reply returned = {
    .magic = KV_RUNNER_MAGIC, .kind = KV_REPLY_RETURNED, .sequence = 7};

static kv_call_outcome outcome_of(kv_runner_reply sent) {
    kv_runner_reply reply;
    kv_call_outcome outcome = {0};
    cr_assert(kv_reply_parse(&sent, sizeof sent, 7, 3, &reply));
    kv_outcome_replied(&outcome, &reply);
    return outcome;
}

Test(reply, only_the_answer_to_this_request_parses) {
    kv_runner_reply reply, sent = returned;
    cr_expect(kv_reply_parse(&sent, sizeof sent, 7, 3, &reply));
    cr_expect_not(kv_reply_parse(&sent, sizeof sent - 1, 7, 3, &reply));
    cr_expect_not(kv_reply_parse(&sent, sizeof sent, 8, 3, &reply));
    sent.kind = KV_REPLY_LOADED;
    cr_expect_not(kv_reply_parse(&sent, sizeof sent, 7, 3, &reply));
    sent.kind = KV_REPLY_END;
    cr_expect_not(kv_reply_parse(&sent, sizeof sent, 7, 3, &reply));
    sent = returned;
    sent.magic++;
    cr_expect_not(kv_reply_parse(&sent, sizeof sent, 7, 3, &reply));
}

Test(reply, a_message_is_one_terminated_line) {
    kv_runner_reply sent = returned;
    sent.code = KEVAL_FAILED;
    memset(sent.text, '\n', sizeof sent.text);
    sent.text[0] = 'a';
    sent.text[2] = 'b';
    cr_expect_str_eq(outcome_of(sent).message, "it reported a failure: a b");
}

Test(reply, a_guard_hit_names_only_a_region_in_use) {
    kv_runner_reply sent = returned;
    sent.kind = KV_REPLY_CRASHED;
    sent.code = SIGSEGV;
    sent.fault.cause = SEGV_ACCERR;
    sent.fault.region = 2;
    sent.fault.offset = -4;
    kv_call_outcome outcome = outcome_of(sent);
    cr_expect(outcome.hit_guard && outcome.fault_region == 2 && outcome.fault_offset == -4);
    sent.fault.region = 3;
    cr_expect_not(outcome_of(sent).hit_guard);
    sent.fault.cause = SI_KERNEL;
    cr_expect(outcome_of(sent).protection_fault);
}

Test(capture, keeps_everything_that_fits_and_both_ends_of_more) {
    enum { KEPT = 2 * KV_CAPTURE_HALF };
    static char printed[3 * KEPT];
    for (size_t i = 0; i < sizeof printed; i++)
        printed[i] = (char)('a' + i % 23);
    static kv_capture capture;
    cr_expect_null(kv_capture_take(&capture));
    const size_t sizes[] = {1, KV_CAPTURE_HALF + 1, KEPT, KEPT + 1, sizeof printed - 5};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i], end = size < KV_CAPTURE_HALF ? size : KV_CAPTURE_HALF;
        kv_capture_add(&capture, printed, size / 3);
        kv_capture_add(&capture, printed + size / 3, size - size / 3);
        char *text = kv_capture_take(&capture);
        cr_expect_arr_eq(text, printed, size <= KEPT ? size : end);
        cr_expect_arr_eq(text + strlen(text) - end, printed + size - end, end);
        cr_expect_eq(strstr(text, "left out") != NULL, size > KEPT);
        free(text);
    }
}
