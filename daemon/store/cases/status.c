#include "daemon/store/cases/status.h"

/* So many failures in a row are no flake, on a host that has shown none. */
enum { PERSISTENT = 3 };

/* A build that failed this often and never passed is broken. It takes more to outweigh a flake that
 * was seen within one build. */
enum { BROKEN = 2, SURELY_BROKEN = 3 };

/* After so many failures in a row, earlier flakes across builds no longer hide a regression. */
enum { LASTING = 4 };

/* Which signs of flakiness count. */
typedef struct {
    bool in_one_run, in_one_build, across_builds;
} trust;

static kv_case_status trusted_sign(const kv_flakiness *signs, trust trusted) {
    kv_case_status sign = trusted.in_one_run ? signs->in_one_run : KV_PASSING;
    sign = kv_stronger_sign(sign, trusted.in_one_build ? signs->in_one_build : KV_PASSING);
    return kv_stronger_sign(sign, trusted.across_builds ? signs->across_builds : KV_PASSING);
}

/* How often the failure's build has failed; or 0 if it has passed too, or is unknown. */
static int64_t unanimous_failures(kv_db *db, int64_t seq, const kv_observation *failure) {
    if (!failure->build)
        return 0;
    return kv_db_integer(db,
                         "SELECT iif(EXISTS (SELECT 1 FROM observations WHERE case_seq = ?1"
                         "  AND failed = 0 AND ran_ms >= ?2 AND build = ?3), 0,"
                         " (SELECT count(*) FROM (SELECT 1 FROM observations WHERE case_seq = ?1"
                         "  AND failed = 1 AND ran_ms >= ?2 AND build = ?3 LIMIT ?4)))",
                         "llli", seq, failure->build_ms, failure->build, (int)SURELY_BROKEN);
}

static trust trust_of(kv_db *db, int64_t seq, const kv_recent *recent, const kv_follows *follows,
                      const kv_standing *latest) {
    int64_t failures = unanimous_failures(db, seq, &latest->failure);
    bool surely_broken = latest->stands && failures >= SURELY_BROKEN;
    bool lasts = latest->stands && (latest->streak >= LASTING ||
                                    (recent->items[recent->count - 1].failed &&
                                     kv_streak_length(recent->items, recent->count) >= LASTING));
    return (trust){.in_one_run = !surely_broken,
                   .in_one_build = !surely_broken && !follows->labels_explain,
                   .across_builds = failures < BROKEN && !lasts && !follows->labels_explain};
}

/* A rare flake strikes each host once. One-off failures of the same build may be one break. */
static kv_case_status scattered_one_offs(const kv_standings *standings) {
    const kv_standing *first = NULL;
    for (const kv_standing *each = standings->items; each < standings->items + standings->count;
         each++) {
        if (!each->is_current || !each->signs.one_off || each->streak)
            continue;
        if (first && each->failure.build && !kv_is_same_build(&first->failure, &each->failure))
            return kv_stronger_sign(first->signs.one_off, each->signs.one_off);
        first = first ? first : each;
    }
    return KV_PASSING;
}

/* What only the hosts together show, as where a case lands on another each night. */
static kv_case_status joint_sign(const kv_recent *recent, const kv_follows *follows,
                                 const kv_standings *standings, trust trusted) {
    kv_flakiness signs = kv_flakiness_of(recent->items, recent->count);
    signs.across_builds = kv_stronger_sign(
        follows->hosts_explain ? KV_PASSING : signs.across_builds, scattered_one_offs(standings));
    return trusted_sign(&signs, trusted);
}

static void spread_sign(kv_case_status sign, const kv_recent *recent, kv_standings *standings) {
    for (kv_standing *each = standings->items; each < standings->items + standings->count; each++)
        if (each->status || (each->is_current && each->signs.one_off) ||
            !kv_ran_before(&each->failure, recent->items))
            each->status = sign;
}

kv_case_status kv_status_of(kv_db *db, int64_t seq, const kv_recent *recent,
                            const kv_follows *follows, kv_standings *standings) {
    if (!standings->count)
        return KV_PASSING;
    trust trusted = trust_of(db, seq, recent, follows, standings->items);
    kv_case_status sign = joint_sign(recent, follows, standings, trusted);
    bool persists = false;
    for (kv_standing *each = standings->items; each < standings->items + standings->count; each++) {
        kv_case_status own = each->is_current ? trusted_sign(&each->signs, trusted) : KV_PASSING;
        each->status = own ? own : each->stands ? KV_FAILING : KV_PASSING;
        persists |= each->status == KV_FAILING && each->streak >= PERSISTENT;
        sign = kv_stronger_sign(sign, own);
    }
    if (persists || !sign)
        return kv_any_stands(standings) ? KV_FAILING : KV_PASSING;
    spread_sign(sign, recent, standings);
    return sign;
}
