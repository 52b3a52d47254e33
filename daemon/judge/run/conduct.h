/* Experiments on a kernel whose values were wrong, for causes that no one output shows. The Python
 * client makes the same ones on its functions. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Calls it again on a case that it passed. Either may be NULL: failing that, redraws each input in
 * turn of a case that it failed. */
void kv_diagnose_conduct(const kv_judge_context *context, kv_session *session,
                         const kv_spec *passed, const kv_spec *failed, kv_result *result);

/* Whether a case is both large enough to tell by, and cheap. */
bool kv_case_is_telling(const kv_spec *spec, const kv_result *result);
