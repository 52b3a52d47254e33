#include "daemon/judge/explain/extents.h"

#include "daemon/base/memory.h"
#include "daemon/ops/axes.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_TILE = 256, FEWEST_PROBES = 3 };

/* An axis fails from `least` on; if there is a `tile`, only with that remainder, or with any but 0.
 */
enum { RAGGED = -1 };
typedef struct {
    int axis;
    int64_t least, tile, remainder;
    int cleared; /* the passing probes that this accounts for */
} rule;

typedef struct {
    int count;
    const kv_verdict *verdicts;
    kv_extents *extents;
} evidence;

/* -1 if a failing probe breaks the rule. */
static int count_cleared(const evidence *all, const rule *tried) {
    int cleared = 0;
    for (int i = 0; i < all->count; i++) {
        int64_t extent = all->extents[i].extents[tried->axis];
        int64_t left = tried->tile ? extent % tried->tile : 0;
        bool is_clear = extent < tried->least ||
                        (tried->remainder == RAGGED ? left == 0 : left != tried->remainder);
        if (is_clear && all->verdicts[i] == KV_FAIL)
            return -1;
        cleared += is_clear && all->verdicts[i] == KV_PASS;
    }
    return cleared;
}

static rule best_rule(const evidence *all, int axis) {
    rule plain = {.axis = axis, .least = INT64_MAX};
    for (int i = 0; i < all->count; i++)
        if (all->verdicts[i] == KV_FAIL)
            plain.least = kv_min(plain.least, all->extents[i].extents[axis]);
    plain.cleared = count_cleared(all, &plain);
    for (rule tiled = {axis, plain.least, .tile = LARGEST_TILE}; tiled.tile > 1; tiled.tile /= 2) {
        tiled.remainder = plain.least % tiled.tile;
        if (tiled.tile <= plain.least &&
            (tiled.cleared = count_cleared(all, &tiled)) >= plain.cleared + 2 * FEWEST_PROBES)
            return tiled;
    }
    for (rule tiled = {axis, plain.least, 2, RAGGED, 0}; tiled.tile <= LARGEST_TILE;
         tiled.tile *= 2)
        if ((tiled.cleared = count_cleared(all, &tiled)) >= plain.cleared + 2 * FEWEST_PROBES)
            return tiled;
    return plain;
}

/* Also where it fails from just past one whole tile. Short axes are probed so densely that any
 * fault may start just past a power of two. */
static bool follows_tiles(const rule *found) {
    int64_t passes = found->least - 1;
    return found->tile || (passes >= 64 && (passes & (passes - 1)) == 0);
}

/* A narrow accumulator errs on every long sum, so a fault that follows tiles is something else. */
static void withdraw_accumulator(kv_result *total) {
    int kept = 0;
    for (int i = 0; i < total->diagnosis_count; i++)
        if (strcmp(total->diagnoses[i].kind, "narrow_accumulator") != 0)
            total->diagnoses[kept++] = total->diagnoses[i];
    total->diagnosis_count = kept;
}

/* Not every probe that could show a fault does, but most must. */
void kv_diagnose_extents(const kv_spec *job, const kv_plan *plan, const kv_verdict *verdicts,
                         kv_result *total) {
    evidence all = {plan->count, verdicts, kv_allocate((size_t)plan->count, sizeof(kv_extents))};
    kv_axes axes;
    kv_error error;
    rule best = {0};
    kv_axes_of(&axes, job->op);
    for (int i = 0; i < plan->count; i++)
        kv_extents_read(&all.extents[i], &axes, &plan->probes[i].spec,
                        plan->probes[i].spec.input_count, &error);
    for (int axis = 1; axis < axes.count; axis++) {
        rule own = best_rule(&all, axis);
        best = own.cleared > best.cleared ? own : best;
    }
    free(all.extents);
    int64_t failed = total->probes[KV_FAIL], unexplained = total->probes[KV_PASS] - best.cleared;
    if (failed < 2 || best.cleared < 2 * FEWEST_PROBES || unexplained > failed ||
        2 * unexplained > best.cleared)
        return;
    const char *name = axes.names[best.axis];
    if (!best.tile && best.least <= 2) /* most faults vanish on an axis of 1 */
        return;
    if (follows_tiles(&best))
        withdraw_accumulator(total);
    if (!best.tile)
        kv_result_diagnose(total, "only_extents", "it fails only where %s >= %" PRId64, name,
                           best.least);
    else if (best.remainder != RAGGED)
        kv_result_diagnose(total, "only_extents",
                           "it fails only where %s >= %" PRId64 " and %s %% %" PRId64 " = %" PRId64,
                           name, best.least, name, best.tile, best.remainder);
    else if (best.least > best.tile)
        kv_result_diagnose(total, "only_extents",
                           "it fails only where %s >= %" PRId64 " and is no multiple of %" PRId64,
                           name, best.least, best.tile);
    else
        kv_result_diagnose(total, "only_extents",
                           "it fails only where %s is no multiple of %" PRId64, name, best.tile);
}
