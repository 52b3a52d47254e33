#include "daemon/store/cases/trends.h"

#include "daemon/store/cases/pace.h"
#include "daemon/store/cases/times.h"

bool kv_has_drifted(const kv_side *before, const kv_side *now) {
    return now->limit_used >= 0.5 && now->limit_used >= before->limit_used + 0.1 &&
           now->limit_used >= before->limit_used * 1.25;
}

/* Most pairs are settled without reading the series. */
static bool jumps(kv_db *db, const kv_side *before, const kv_side *now, kv_clock clock) {
    int64_t ns[KV_PACE_WINDOW], before_ns = before->ns[clock], now_ns = now->ns[clock];
    return before_ns > 0 && kv_pace_may_jump(before_ns, now_ns) &&
           kv_pace_jumps(ns, kv_times_up_to(db, before->seq, clock, ns), before_ns, now_ns);
}

bool kv_is_slower(kv_db *db, const kv_side *before, const kv_side *now) {
    kv_clock best = kv_best_clock(before->ns, now->ns);
    return jumps(db, before, now, best) ||
           (best != KV_KERNEL_NS && jumps(db, before, now, KV_KERNEL_NS));
}
