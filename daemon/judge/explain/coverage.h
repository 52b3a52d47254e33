/* What a kernel's skips say about the shapes that it takes. */
#pragma once

#include "daemon/judge/plan/probe.h"
#include "daemon/model/result.h"

/* Narrows a copy of the job's offer to what all the probes that ran have in common and some that
 * were skipped lack. False, with nothing to free, if it found nothing to add. */
bool kv_offer_implied(const kv_spec *job, const kv_plan *plan, const kv_verdict *verdicts,
                      kv_offer *implied);
