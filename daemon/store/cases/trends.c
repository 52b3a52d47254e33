#include "daemon/store/cases/trends.h"

#include <math.h>
#include <stdlib.h>

enum { TIMINGS = 9, FEWEST_TIMINGS = 3, LEAST_SLOWDOWN_NS = 50000 };

bool kv_has_drifted(const kv_side *before, const kv_side *now) {
    return now->limit_used >= 0.5 && now->limit_used >= before->limit_used + 0.1 &&
           now->limit_used >= before->limit_used * 1.25;
}

static int by_value(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(double *values, int count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* The time that noise could explain, judging by the case's passes up to the baseline's. */
static double slowest_usual_ns(kv_db *db, const kv_side *baseline) {
    sqlite3_stmt *rows =
        kv_db_query(db,
                    "SELECT x.kernel_ns FROM jobs b CROSS JOIN series s ON s.id = b.series"
                    " CROSS JOIN cases c USING (case_hash, backend, target)"
                    " CROSS JOIN observations o CROSS JOIN jobs x ON x.id = job_id"
                    " WHERE b.seq = ?1 AND case_seq = c.seq AND failed = 0"
                    " AND (o.ran_ms, job_id) <= (b.created_ms, b.id) AND x.kernel_ns > 0"
                    " ORDER BY o.ran_ms DESC, job_id DESC LIMIT ?2",
                    "li", baseline->seq, (int)TIMINGS);
    double times[TIMINGS];
    int count = 0;
    while (kv_db_next(db, rows))
        times[count++] = sqlite3_column_double(rows, 0);
    if (count < FEWEST_TIMINGS)
        return 2.0 * baseline->kernel_ns;
    double usual = median(times, count);
    for (int i = 0; i < count; i++)
        times[i] = fabs(times[i] - usual);
    return fmax(1.3 * usual, usual + 6 * median(times, count));
}

bool kv_is_slower(kv_db *db, const kv_side *before, const kv_side *now) {
    return before->kernel_ns > 0 && now->kernel_ns - before->kernel_ns >= LEAST_SLOWDOWN_NS &&
           now->kernel_ns > 1.3 * before->kernel_ns &&
           now->kernel_ns > slowest_usual_ns(db, before);
}
