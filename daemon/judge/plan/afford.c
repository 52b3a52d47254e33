#include "daemon/judge/plan/afford.h"

#include "daemon/base/memory.h"
#include "daemon/base/sort.h"
#include "daemon/definition/shapes.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_PROBES = 8, MOST_PROBES = 240, DEEP_FACTOR = 32 };

/* In elements of one evaluation. */
static const double plan_work = 0x1p27, probe_work = 0x1p24;

/* Where even a usual probe is large, those a few times as large are worth their time. */
static double dearest_allowed(const double *works, int count, double factor) {
    double *sorted = kv_copy(works, (size_t)count, sizeof *works);
    kv_sort_reals(sorted, (size_t)count);
    double dearest = fmax(probe_work * factor, 4 * sorted[count / 4]);
    free(sorted);
    return dearest;
}

/* The dearest probes go first, and then an even share of the rest. */
void kv_plan_afford(kv_plan *plan, bool is_deep) {
    if (plan->count == 0)
        return;
    double *works = kv_allocate((size_t)plan->count, sizeof *works),
           factor = is_deep ? DEEP_FACTOR : 1;
    for (int i = 0; i < plan->count; i++)
        works[i] = kv_work_of_case(&plan->probes[i].spec);
    double dearest = dearest_allowed(works, plan->count, factor), total = 0, allowed = 0;
    for (int i = 0; i < plan->count; i++) {
        total += works[i] <= dearest ? works[i] : 0;
        allowed += works[i] <= dearest;
    }
    double share = fmax(factor * fmin(plan_work / total, MOST_PROBES / allowed),
                        FEWEST_PROBES / allowed),
           owed = 1;
    int kept = 0;
    for (int i = 0; i < plan->count; i++) {
        bool stays = works[i] <= dearest && owed >= 1;
        owed += (works[i] <= dearest ? share : 0) - stays;
        if (stays)
            plan->probes[kept++] = plan->probes[i];
        else
            kv_spec_free(&plan->probes[i].spec);
    }
    plan->count = kept;
    free(works);
}
