#include "daemon/judge/explain/coverage.h"

#include "daemon/base/memory.h"
#include "daemon/judge/validate/parts.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

/* One axis in the probes that ran. */
typedef struct {
    int64_t least, most, divisor;
    bool powers_only;
} extents_seen;

typedef struct {
    const kv_plan *plan;
    const kv_verdict *verdicts;
    kv_axes axes;
    kv_extents *extents; /* of each probe */
    kv_offer *offer;
    int ran;
    unsigned ranks;
    extents_seen seen[KV_MAX_AXES];
} inference;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

static void see(extents_seen *seen, int64_t extent) {
    extent = kv_max(extent, 1);
    *seen =
        (extents_seen){seen->least ? kv_min(seen->least, extent) : extent,
                       kv_max(seen->most, extent), greatest_common_divisor(seen->divisor, extent),
                       (seen->powers_only || !seen->least) && (extent & (extent - 1)) == 0};
}

/* An empty probe says nothing, as zero is a multiple of everything. */
static bool has_verdict(const inference *work, int i, bool skipped) {
    return kv_shape_elements(&work->plan->probes[i].spec.tensors->shape) > 0 &&
           kv_shape_elements(&work->plan->probes[i].spec.outputs->shape) > 0 &&
           work->verdicts[i] == (skipped ? KV_SKIP : KV_PASS);
}

static void survey(inference *work) {
    for (int i = 0; i < work->plan->count; i++) {
        const kv_spec *probe = &work->plan->probes[i].spec;
        kv_extents *extents = &work->extents[i];
        kv_error error;
        kv_extents_read(extents, &work->axes, probe, probe->shape_count, &error);
        if (!has_verdict(work, i, false))
            continue;
        work->ran++;
        work->ranks |= 1U << probe->tensors->shape.rank;
        for (int n = 0; n < extents->batch.rank; n++)
            see(&work->seen[KV_BATCH], extents->batch.extents[n]);
        for (int axis = 1; axis < work->axes.count; axis++)
            see(&work->seen[axis], extents->extents[axis]);
    }
}

static int count_offered(const inference *work, const kv_offer *offer, bool skipped) {
    int count = 0;
    for (int i = 0; i < work->plan->count; i++) {
        kv_spec probe = work->plan->probes[i].spec; /* borrows its tensors */
        kv_error error;
        probe.offer = *offer;
        count += has_verdict(work, i, skipped) &&
                 kv_case_is_offered(&probe, &work->axes, &work->extents[i], &error);
    }
    return count;
}

/* Takes the narrower offer. It stands if it explains more skips, and loses no probe that ran. */
static bool adopt(inference *work, kv_offer narrower, bool must_explain) {
    bool stands = count_offered(work, &narrower, false) == work->ran &&
                  (!must_explain ||
                   count_offered(work, &narrower, true) < count_offered(work, work->offer, true));
    kv_offer_free(stands ? work->offer : &narrower);
    if (stands)
        *work->offer = narrower;
    return stands;
}

typedef enum { MULTIPLES, POWERS, MOST, LEAST, CLUE_END } clue;

static bool try_bound(inference *work, int axis, clue kind) {
    const extents_seen *seen = &work->seen[axis];
    const kv_bound *known = kv_offer_bound(work->offer, work->axes.names[axis]);
    if (!seen->least || (kind == MULTIPLES && seen->divisor == (known ? known->multiple_of : 1)))
        return false;
    kv_offer narrower;
    kv_offer_copy(&narrower, work->offer);
    kv_bound *bound = known ? &narrower.bounds[known - work->offer->bounds]
                            : kv_offer_add_bound(&narrower, work->axes.names[axis]);
    bound->multiple_of = kind == MULTIPLES ? seen->divisor : bound->multiple_of;
    bound->power_of_two |= kind == POWERS && seen->powers_only && seen->least < seen->most;
    bound->max = kind == MOST ? seen->most : bound->max;
    bound->min = kind == LEAST ? seen->least : bound->min;
    /* Few probes differ in just one axis's divisor, so a divisor needs no skip of its own. */
    return adopt(work, narrower, kind != MULTIPLES);
}

static bool try_form(inference *work, kv_layouts layouts, unsigned ranks) {
    kv_offer narrower;
    kv_offer_copy(&narrower, work->offer);
    narrower.layouts = (kv_layouts)kv_max(narrower.layouts, layouts);
    narrower.ranks = ranks ? ranks : narrower.ranks;
    return adopt(work, narrower, true);
}

bool kv_offer_implied(const kv_spec *job, const kv_plan *plan, const kv_verdict *verdicts,
                      kv_offer *implied) {
    inference work = {plan, verdicts,
                      .extents = kv_allocate((size_t)plan->count, sizeof(kv_extents)),
                      .offer = implied};
    kv_axes_of(&work.axes, job->op);
    kv_offer_copy(implied, &job->offer);
    survey(&work);
    bool found = false;
    for (clue kind = MULTIPLES; work.ran > 0 && kind < CLUE_END; kind++) {
        for (int axis = 0; axis < work.axes.count; axis++)
            found |= try_bound(&work, axis, kind);
        if (kind != MULTIPLES)
            continue;
        found |= try_form(&work, KV_ANY_LAYOUT, work.ranks);
        found |= try_form(&work, KV_DENSE_ROWS, 0);
        found |= try_form(&work, KV_CONTIGUOUS, 0);
    }
    free(work.extents);
    if (!found)
        kv_offer_free(implied);
    return found;
}
