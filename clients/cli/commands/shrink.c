/* shrink: simpler and simpler cases, each kept only if it fails the same check. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/judge.h"
#include "clients/cli/report.h"
#include "clients/cli/terminal.h"

enum { MAX_TRIES = 300 };

typedef struct {
    kv_rerun rerun;
    json_t *best; /* the simplest failing job so far */
    int tries;
} shrinker;

static bool fails_alike(const json_t *job, const json_t *earlier) {
    const char *name;
    json_t *outcome;
    json_object_foreach(kv_at(earlier, "checks"), name, outcome) {
        if (kv_text_is(kv_at(earlier, "checks"), name, "fail"))
            return json_equal(kv_at(kv_at(job, "checks"), name), outcome);
    }
    return kv_text_is(job, "verdict", "fail");
}

static json_t *draft(const shrinker *search) {
    return json_deep_copy(kv_at(search->best, "spec"));
}

/* Takes the spec. Returns whether it is the new best. */
static bool attempt(shrinker *search, json_t *spec) {
    kv_error invalid;
    json_t *job = NULL;
    if (!json_equal(spec, kv_at(search->best, "spec")) && search->tries < MAX_TRIES) {
        search->tries++;
        job = kv_try_judge(&search->rerun.session, spec, &search->rerun.origin, &invalid);
    }
    json_decref(spec);
    bool better = job && fails_alike(job, search->best) &&
                  !json_equal(kv_at(job, "spec"), kv_at(search->best, "spec"));
    json_decref(better ? search->best : job);
    search->best = better ? job : search->best;
    return better;
}

/* Each input, then the output. */
static json_t *tensor_at(const json_t *spec, size_t k) {
    json_t *inputs = kv_at(spec, "inputs");
    return k < json_array_size(inputs) ? json_array_get(inputs, k) : kv_at(spec, "output");
}

static void drop_layout(json_t *tensor) {
    json_object_del(tensor, "storage");
    json_object_del(tensor, "strides");
    json_object_del(tensor, "offset");
}

static bool has_uploads(const json_t *spec) {
    size_t k;
    json_t *input;
    json_array_foreach(kv_at(spec, "inputs"), k, input) {
        if (kv_at(input, "upload"))
            return true;
    }
    return false;
}

/* Fills every input with the worst element's, which frees the failure from seed and position. */
static json_t *pinned(const shrinker *search) {
    json_t *spec = draft(search), *input;
    json_t *values = kv_at(json_array_get(kv_at(search->best, "worst"), 0), "inputs");
    size_t k;
    json_array_foreach(kv_at(spec, "inputs"), k, input) {
        static const char *const fills[] = {"class", "uniform", "normal", "integers", "upload"};
        if (k >= json_array_size(values))
            break;
        for (size_t i = 0; i < sizeof fills / sizeof *fills; i++)
            json_object_del(input, fills[i]);
        json_object_set_new(input, "values", json_pack("[O]", json_array_get(values, k)));
    }
    return spec;
}

/* The same number of elements in one axis, for an op that only counts them. */
static json_t *flattened(const shrinker *search) {
    json_t *spec = draft(search), *shape;
    size_t k;
    json_array_foreach(kv_at(spec, "shapes"), k, shape) {
        json_int_t elements = 1;
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            elements *= json_integer_value(json_array_get(shape, axis));
        if (json_array_size(shape) > 1) {
            json_array_clear(shape);
            json_array_append_new(shape, json_integer(elements));
        }
    }
    return spec;
}

/* Equal extents change together, which keeps broadcasts and matrix products valid. */
static json_t *resized(const shrinker *search, json_int_t from, json_int_t to) {
    json_t *spec = draft(search), *shape, *extent;
    size_t k, axis;
    json_array_foreach(kv_at(spec, "shapes"), k, shape) {
        json_array_foreach(shape, axis, extent) {
            if (json_integer_value(extent) == from)
                json_integer_set(extent, to);
        }
    }
    return spec;
}

/* Faults cluster beside powers of two and needn't grow with size, so try those before bisecting. */
static void shrink_extent(shrinker *search, json_int_t extent) {
    json_int_t passing = 0;
    for (json_int_t power = 2; passing + 1 < extent && power / 2 < extent; power *= 2)
        for (json_int_t size = power - 1; size <= power + 1 && size < extent; size++) {
            if (size <= passing)
                continue;
            if (attempt(search, resized(search, extent, size)))
                extent = size;
            else
                passing = size;
        }
    while (passing + 1 < extent) {
        json_int_t middle = passing + (extent - passing) / 2;
        if (attempt(search, resized(search, extent, middle)))
            extent = middle;
        else
            passing = middle;
    }
}

static void shrink_extents(shrinker *search) {
    json_t *tried = json_object();
    for (size_t k = 0; k < json_array_size(kv_at(search->best, "spec.shapes")); k++)
        for (size_t axis = 0;; axis++) {
            json_t *extent =
                json_array_get(json_array_get(kv_at(search->best, "spec.shapes"), k), axis);
            if (!extent)
                break;
            kv_value_text name = kv_value_format(extent, 0);
            if (!json_object_get(tried, name.text))
                shrink_extent(search, json_integer_value(extent));
            json_object_set_new(tried, name.text, json_true());
        }
    json_decref(tried);
}

static void simplify(shrinker *search) {
    attempt(search, pinned(search));
    if (has_uploads(kv_at(search->best, "spec")))
        return; /* their bytes fit no other shape */
    for (size_t k = 0; k <= json_array_size(kv_at(search->best, "spec.inputs")); k++) {
        json_t *spec = draft(search);
        drop_layout(tensor_at(spec, k));
        attempt(search, spec);
    }
    shrink_extents(search);
    if (attempt(search, flattened(search)))
        shrink_extents(search);
}

/* A plan starts from its smallest failure. */
static json_t *first_failure(const kv_rerun *rerun) {
    json_t *job = kv_judge_spec(&rerun->session, rerun->spec, &rerun->origin);
    json_t *spec = kv_at(json_array_get(kv_at(job, "failures"), 0), "spec");
    if (!spec)
        return job;
    json_object_set(spec, "labels", kv_at(rerun->spec, "labels"));
    json_t *single = kv_judge_spec(&rerun->session, spec, NULL);
    bool repeats = kv_text_is(single, "verdict", "fail");
    json_decref(repeats ? job : single);
    return repeats ? single : job;
}

kv_exit kv_command_shrink(const kv_arguments *arguments) {
    shrinker search = {0};
    kv_rerun_open(&search.rerun, arguments);
    json_object_set_new(kv_object_field(search.rerun.spec, "labels"), "keval",
                        json_string("shrink"));
    search.best = first_failure(&search.rerun);
    if (kv_text_is(search.best, "verdict", "fail") && !kv_at(search.best, "spec.plan")) {
        simplify(&search);
        kv_note("tried %d simpler cases", search.tries);
    } else {
        kv_note("no single case fails now, so there is nothing to shrink");
    }
    kv_exit status = kv_conclude(&search.rerun.session, search.best);
    kv_rerun_close(&search.rerun);
    return status;
}
