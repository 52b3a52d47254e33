/* Properties of the planner, over the whole catalogue and seeded random offers. */
#include "daemon/judge/inputs/random.h"
#include "daemon/judge/plan/pairwise.h"
#include "daemon/judge/plan/plan.h"
#include "daemon/judge/validate/validate.h"
#include "daemon/ops/axes.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "kernels/tensor/bits.h"
#include "tests/unit/sampling.h"

#include <criterion/criterion.h>

static int64_t draw(int64_t count) {
    static uint64_t drawn;
    return (int64_t)(kv_random_word(2026, KV_STREAM_PLAN, drawn++) >> 1) % count;
}

Test(pairwise, every_two_factors_meet_at_all_their_levels) {
    enum { FACTORS = 9 };
    for (int round = 0; round < 50; round++) {
        kv_pairwise pairs = {0};
        bool met[FACTORS][FACTORS][KV_MAX_LEVELS][KV_MAX_LEVELS] = {0};
        int count = 2 + (int)draw(FACTORS - 1), chosen[KV_MAX_FACTORS], rows = 0, unmet = 0;
        for (int f = 0; f < count; f++)
            kv_pairwise_add(&pairs, 1 + (int)draw(KV_MAX_LEVELS));
        for (; kv_pairwise_next(&pairs, chosen); rows++)
            for (int f = 0; f < count; f++)
                for (int g = 0; g < count; g++)
                    met[f][g][chosen[f]][chosen[g]] = true;
        for (int f = 0; f < count; f++)
            for (int g = 0; g < f; g++)
                for (int pair = 0; pair < pairs.levels[f] * pairs.levels[g]; pair++)
                    unmet += !met[f][g][pair / pairs.levels[g]][pair % pairs.levels[g]];
        cr_expect_eq(unmet, 0, "round %d", round);
        cr_expect_leq(rows, 2 * KV_MAX_LEVELS * KV_MAX_LEVELS);
    }
}

/* False if the job is refused. The caller frees the job either way. */
static bool build(kv_plan *plan, kv_spec *job) {
    kv_error error;
    if (!kv_spec_validate(job, &error))
        return false;
    kv_plan_build(plan, job);
    return true;
}

static bool replays_alone(const kv_spec *probe) {
    kv_spec again;
    kv_error error;
    kv_spec_copy(&again, probe);
    bool same = kv_spec_validate(&again, &error) && again.plan == KV_SINGLE_CASE;
    for (int t = 0; same && t < kv_tensor_count(probe); t++)
        same = kv_layout_equal(&again.tensors[t].layout, &probe->tensors[t].layout) &&
               again.tensors[t].dtype == probe->tensors[t].dtype;
    kv_spec_free(&again);
    return same;
}

Test(plan, every_op_has_a_short_plan_of_cases_that_stand_alone) {
    const kv_op *op;
    for (size_t i = 0; (op = kv_op_at(i)); i += (size_t)sample_step()) {
        kv_spec job = {.op = op, .seed = i};
        kv_plan plan;
        cr_assert(build(&plan, &job), "%s", op->name);
        cr_expect(plan.count >= 100 && plan.count <= 350, "%s has %d", op->name, plan.count);
        int strays = 0;
        for (int p = 0; p < plan.count; p++)
            strays += !replays_alone(&plan.probes[p].spec);
        cr_expect_eq(strays, 0, "%s", op->name);
        kv_plan_free(&plan);
        kv_spec_free(&job);
    }
}

static const char *const ops_of_each_kind[] = {"neg",        "add",    "where", "sum",  "softmax",
                                               "layer_norm", "matmul", "topk",  "sort", "normal"};
enum { KINDS = sizeof ops_of_each_kind / sizeof *ops_of_each_kind };

static void draw_bound(kv_bound *bound) {
    int64_t form = draw(5);
    bound->multiple_of = form == 0 ? 1 + draw(130) : 1;
    bound->power_of_two = form == 1;
    for (int64_t extent = 0; form == 2 && bound->choice_count < 3;)
        bound->one_of[bound->choice_count++] = extent += 1 + draw(300);
    bound->min = draw(2) ? 1 : 1 + draw(200);
    bound->max = form == 3 ? bound->min : draw(3) ? bound->min + draw(5000) : KV_MAX_ELEMENTS;
}

static kv_spec draw_job(const kv_op *op, const kv_axes *axes) {
    kv_spec job = {.op = op, .seed = (uint64_t)draw(1000)};
    job.offer.layouts = (kv_layouts)draw(KV_LAYOUTS_END);
    job.offer.ranks = draw(2) ? 0 : 1U << (2 + draw(3)) | 1U << (2 + draw(2));
    for (int axis = 0; axis < axes->count; axis++)
        if (draw(3))
            draw_bound(kv_offer_add_bound(&job.offer, axes->names[axis]));
    return job;
}

typedef struct {
    int64_t least, most;
    int strays;
} reach;

static void note(reach *found, const kv_bound *bound, int64_t extent) {
    extent = extent == KV_LEFT_OUT ? 1 : extent;
    found->least = kv_min(found->least, extent);
    found->most = kv_max(found->most, extent);
    found->strays += kv_bound_up(bound, extent) != extent;
}

static reach reach_of(const kv_plan *plan, const kv_axes *axes, const kv_bound *bound) {
    reach found = {.least = INT64_MAX};
    int axis = kv_axes_find(axes, bound->axis);
    for (int p = 0; p < plan->count; p++) {
        const kv_spec *probe = &plan->probes[p].spec;
        kv_extents extents;
        kv_error error;
        found.strays += !kv_extents_read(&extents, axes, probe, probe->shape_count, &error);
        for (int i = 0; i < (axis == KV_BATCH ? extents.batch.rank : 1); i++)
            note(&found, bound,
                 axis == KV_BATCH ? extents.batch.extents[i] : extents.extents[axis]);
    }
    return found;
}

static int count_stray_forms(const kv_plan *plan, const kv_offer *offer) {
    int strays = 0;
    for (int p = 0; p < plan->count; p++) {
        const kv_spec *probe = &plan->probes[p].spec;
        strays += !kv_offer_takes_rank(offer, probe->tensors->shape.rank);
        for (int t = 0; t < kv_tensor_count(probe); t++)
            strays += !kv_offer_takes_layout(offer, &probe->tensors[t].layout);
    }
    return strays;
}

static void expect_edges(const kv_plan *plan, const kv_spec *job, const kv_axes *axes) {
    char offer[512] = "";
    kv_offer_describe(&job->offer, offer, sizeof offer);
    cr_expect(plan->count > 0 && count_stray_forms(plan, &job->offer) == 0, "%s: %s", job->op->name,
              offer);
    for (int i = 0; i < job->offer.bound_count; i++) {
        const kv_bound *bound = &job->offer.bounds[i];
        reach found = reach_of(plan, axes, bound);
        bool has_top = bound->max < KV_MAX_ELEMENTS || bound->choice_count;
        bool reaches = found.least == kv_bound_up(bound, 0) &&
                       (!has_top || found.most == kv_bound_down(bound, KV_MAX_ELEMENTS));
        /* topk's k and n limit each other. */
        bool is_tied = strcmp(job->op->name, "topk") == 0 && kv_offer_bound(&job->offer, "k");
        cr_expect(found.strays == 0 && (reaches || is_tied), "%s of %s spans %ld to %ld under %s",
                  bound->axis, job->op->name, found.least, found.most, offer);
    }
}

/* A plan keeps within an offer, and reaches its edges. */
Test(plan, random_offers_are_kept_and_probed, .timeout = 120) {
    int planned = 0;
    for (int round = 0; round < 30 * KINDS; round++) {
        kv_axes axes;
        kv_axes_of(&axes, kv_op_find(ops_of_each_kind[round % KINDS]));
        kv_spec job = draw_job(axes.op, &axes);
        kv_plan plan;
        if (build(&plan, &job)) {
            planned++;
            expect_edges(&plan, &job, &axes);
            kv_plan_free(&plan);
        }
        kv_spec_free(&job);
    }
    cr_expect_gt(planned, 20 * KINDS);
}

Test(plan, bounds_that_round_up_do_not_make_it_huge) {
    kv_spec job = {.op = kv_op_find("matmul")};
    kv_plan plan;
    for (const char *axis = "m\0k\0n\0"; *axis; axis += 2)
        kv_offer_add_bound(&job.offer, axis)->multiple_of = 128;
    cr_assert(build(&plan, &job));
    for (int p = 0; p < plan.count; p++)
        cr_expect_leq(kv_spec_elements(&plan.probes[p].spec), 1 << 21);
    kv_plan_free(&plan);
    kv_spec_free(&job);
}

/* How far into tensor t the probes reach, among those where it is packed or else where it isn't. */
static int64_t furthest_offset(const kv_plan *plan, int t, bool packed) {
    int64_t furthest = 0;
    for (int p = 0; p < plan->count; p++) {
        const kv_spec *probe = &plan->probes[p].spec;
        const kv_layout *layout = &(t < 0 ? probe->outputs : &probe->tensors[t])->layout;
        if (!kv_spec_is_exhaustive(probe) && kv_layout_is_packed(layout) == packed)
            furthest = kv_max(furthest, layout->storage - 1);
    }
    return furthest;
}

Test(plan, the_deep_plan_passes_31_bits) {
    for (int round = 0; round < 2 * KINDS; round++) {
        kv_spec job = {.op = kv_op_find(ops_of_each_kind[round / 2]), .plan = KV_DEEP_PLAN};
        kv_plan plan;
        if (round % 2)
            kv_offer_add_bound(&job.offer, "n")->max = 1000;
        cr_assert(build(&plan, &job));
        cr_expect_gt(furthest_offset(&plan, 0, true), INT32_MAX, "round %d", round);
        cr_expect_gt(furthest_offset(&plan, 0, false), INT32_MAX, "round %d", round);
        cr_expect_gt(furthest_offset(&plan, -1, false), INT32_MAX, "round %d", round);
        kv_plan_free(&plan);
        kv_spec_free(&job);
    }
}
