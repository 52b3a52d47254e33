#include "daemon/store/cases/coverage.h"

/* A failure that its job's `expect` foretold is waived for good, and needs no waiver. */
void kv_cover_standing(kv_db *db, int64_t seq, int64_t place) {
    kv_db_run(db,
              "UPDATE standings AS x SET (waiver, waived_until_ms) = ("
              " SELECT r.seq, iif(x.excused, ?3, coalesce(max(r.expires_ms), 0))"
              " FROM cases c CROSS JOIN series s CROSS JOIN rulings r"
              " WHERE NOT x.excused AND c.seq = x.case_seq AND s.id = x.series AND " KV_WAIVES ")"
              " WHERE (case_seq, place) = (?1, ?2)",
              "lll", seq, place, INT64_MAX);
}

/* The speaker is the one that most needs attention: the soonest to be unwaived, a steady failure, a
 * regression, and the latest to begin. */
void kv_cover_case(kv_db *db, int64_t seq) {
    kv_db_run(db,
              "UPDATE cases SET speaker = place, waived_until_ms = until_ms FROM (SELECT"
              " (SELECT place FROM standings t WHERE case_seq = ?1 AND +status ORDER BY"
              "  waived_until_ms, status, good_id IS NULL, since_ms DESC, failed_ms DESC,"
              "  failed_id DESC) place,"
              " (SELECT coalesce(min(waived_until_ms), 0) FROM standings"
              "  WHERE case_seq = ?1 AND +status) until_ms)"
              " WHERE seq = ?1 AND (speaker, waived_until_ms) IS NOT (place, until_ms)",
              "l", seq);
}

void kv_cover_by_waiver(kv_db *db, int64_t ruling_seq) {
    static const char next[] =
        "SELECT x.case_seq, x.place FROM rulings r CROSS JOIN standings x"
        " CROSS JOIN cases c ON c.seq = x.case_seq CROSS JOIN series s ON s.id = x.series"
        " WHERE r.seq = ? AND (x.case_seq, x.place) > (?, ?)"
        " AND (x.waiver = r.seq OR " KV_WAIVES ") ORDER BY 1, 2";
    for (int64_t seq = 0, place = 0;;) {
        sqlite3_stmt *row = kv_db_query(db, next, "lll", ruling_seq, seq, place);
        bool found = kv_db_next(db, row);
        int64_t before = seq;
        seq = found ? sqlite3_column_int64(row, 0) : 0;
        place = found ? sqlite3_column_int64(row, 1) : 0;
        sqlite3_reset(row);
        if (before && before != seq)
            kv_cover_case(db, before);
        if (!found)
            return;
        kv_cover_standing(db, seq, place);
    }
}

bool kv_case_is_retired(kv_db *db, int64_t seq, int64_t last_ran_ms) {
    return kv_db_integer(db,
                         "SELECT 1 FROM cases c CROSS JOIN rulings r USING (case_hash)"
                         " WHERE c.seq = ? AND kind = 1 AND NOT withdrawn AND r.created_ms >= ?"
                         " AND coalesce(r.backend = c.backend, 1)"
                         " AND coalesce(r.target = c.target, 1)",
                         "ll", seq, last_ran_ms);
}
