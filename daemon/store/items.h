/* SQL for the JSON items that several answers share. Those that depend on the time take it as ?1.
 */
#pragma once

#define KV_BUILD_NAME(id) "(SELECT name FROM builds WHERE id = " id ")"

/* One of the observations that the standing `t` names, or NULL. */
#define KV_MOMENT(failed, prefix, more)                                                            \
    "json((SELECT json_object('job', job_id, 'at', time_text(o.created_ms),"                       \
    " 'host', (SELECT host FROM places WHERE id = o.place),"                                       \
    " 'build', " KV_BUILD_NAME("o.build") more ") FROM observations o"                             \
                                               " WHERE (o.case_seq, failed, o.ran_ms, job_id)"     \
                                               " = (t.case_seq, " failed ", t." prefix             \
                                               "_ms, t." prefix "_id)))"

#define KV_OF_JOB(id, path)                                                                        \
    "(SELECT document ->> '" path "' FROM jobs JOIN job_documents USING (seq)"                     \
    " WHERE jobs.id = " id ")"

#define KV_FLAG(condition) "json(iif(" condition ", 'true', 'false'))"

/* clang-format off */

#define KV_STANDING_ITEM                                                                           \
    "json_object('host', host, 'status', status_name(t.status),"                                   \
    " 'waived', " KV_FLAG("t.waived_until_ms > ?1") ","                                            \
    " 'waiver', (SELECT id FROM rulings WHERE seq = t.waiver AND expires_ms > ?1),"                \
    " 'job', failed_id, 'first_bad', " KV_MOMENT("1", "since", "") ","                             \
    " 'last_good', " KV_MOMENT("0", "good", "") ")"

/* The case's row is `x`, its last job's series `s`, and the standing that speaks for it `t`. */
#define KV_CASE_ITEM(seq)                                                                          \
    "SELECT json_object('case', case_hash, 'op', op, 'dtype', dtype, 'backend', s.backend,"        \
    " 'target', s.target, 'host', coalesce((SELECT host FROM places WHERE id = speaker), host),"   \
    " 'status', status_name(x.status),"                                                            \
    " 'since', json_object('job', x.since_id, 'at', time_text(x.since_ms)),"                       \
    " 'since_build', " KV_BUILD_NAME("x.since_build") ","                                          \
    " 'last', json_object('job', last_id, 'at', time_text(x.created_ms),"                          \
    "  'verdict', verdict_name(last_outcome(recent)), 'summary', d.document ->> 'summary',"        \
    "  'host', host, 'build', " KV_BUILD_NAME("last_build") "),"                                   \
    " 'recent', json(verdicts(recent)),"                                                           \
    " 'name', d.document ->> '$.spec.name', 'shapes', d.document -> '$.spec.shapes',"              \
    " 'waived', " KV_FLAG("x.waived_until_ms > ?1") ", 'retired', " KV_FLAG("retired") ","         \
    " 'follows', json(follows),"                                                                   \
    " 'failure', " KV_MOMENT("1", "failed", ", 'summary', " KV_OF_JOB("job_id", "summary")) ","    \
    " 'hosts', json((SELECT json_group_array(json(item)) FROM (SELECT " KV_STANDING_ITEM " item,"  \
    "  t.place = speaker speaks FROM standings t CROSS JOIN places p ON p.id = t.place"                                     \
    "  WHERE t.case_seq = x.seq AND +t.status"                                                     \
    "  ORDER BY speaks DESC, failed_ms DESC, host LIMIT 100))))"                            \
    " FROM cases x CROSS JOIN series s ON s.id = x.series"                                         \
    " LEFT JOIN standings t ON (t.case_seq, t.place) = (x.seq, speaker)"                           \
    " LEFT JOIN job_documents d ON d.seq = (SELECT seq FROM jobs WHERE id = last_id)"              \
    " WHERE x.seq = " seq

/* Of the ruling `r`. A patch leaves out the members that are null. */
#define KV_RULING_TERMS                                                                            \
    "json_patch('{}', json_object('id', r.id, 'case', r.case_hash, 'op', r.op, 'dtype', r.dtype,"  \
    " 'backend', r.backend, 'target', r.target, 'host', r.host, 'labels', json(r.labels),"         \
    " 'first_slow', first_slow, 'reason', reason, 'link', link,"                                   \
    " 'created_at', time_text(r.created_ms),"                                                      \
    " 'updated_at', time_text(updated_ms),"                                                        \
    " 'expires_at', iif(kind, NULL, time_text(expires_ms)),"                                       \
    " 'withdrawn', " KV_FLAG("withdrawn") "))"

#define KV_CASES_OF_WAIVER                                                                         \
    "(SELECT count(DISTINCT case_seq) FROM standings t WHERE waiver = r.seq AND status"            \
    " AND NOT (SELECT retired FROM cases WHERE seq = case_seq))"

#define KV_WAIVER_ITEM                                                                             \
    "json_set(" KV_RULING_TERMS ", '$.state',"                                                     \
    " CASE WHEN withdrawn THEN 'withdrawn' WHEN expires_ms > ?1 THEN 'active' ELSE 'expired' END," \
    " '$.cases', " KV_CASES_OF_WAIVER ")"

/* The rows `p` of `paces` that are listed, with their cases `c`. More conditions may follow. */
#define KV_SLOWDOWNS                                                                               \
    " FROM paces p INDEXED BY paces_slow CROSS JOIN cases c ON c.seq = case_seq"                   \
    " WHERE slow_ns AND NOT retired"

#define KV_TIME_ITEM                                                                               \
    "json_object('job', job_id, 'at', time_text(t.ran_ms), 'ns', ns,"                              \
    " 'host', (SELECT host FROM places WHERE id = t.place), 'build', " KV_BUILD_NAME("t.build") ")"

#define KV_TIME_BY_ONSET(comparison)                                                               \
    "json((SELECT " KV_TIME_ITEM " FROM times t WHERE pace = p.id"                                 \
    " AND (t.ran_ms, job_id) " comparison " (p.since_ms, p.since_id)"                              \
    " ORDER BY t.ran_ms DESC, job_id DESC))"

#define KV_SLOWDOWN_ITEM(id)                                                                       \
    "SELECT json_object('case', case_hash, 'op', op, 'dtype', dtype,"                              \
    " 'name', " KV_OF_JOB("last_id", "$.spec.name") ", 'backend', c.backend,"                      \
    " 'target', c.target, 'cpu', nullif(cpu, ''), 'measure', clock_name(clock),"                   \
    " 'usual_ns', usual_ns, 'slow_ns', slow_ns, 'ratio', round(1.0 * slow_ns / usual_ns, 3),"      \
    " 'first_slow', " KV_TIME_BY_ONSET("<=") ", 'last_fast', " KV_TIME_BY_ONSET("<") ","           \
    " 'times', json((SELECT json_group_array(json(item)) FROM (SELECT " KV_TIME_ITEM " item FROM"  \
    "  (SELECT * FROM times WHERE pace = p.id ORDER BY ran_ms DESC, job_id DESC LIMIT 32) t"       \
    "  ORDER BY t.ran_ms, job_id))))"                                                              \
    " FROM paces p CROSS JOIN cases c ON c.seq = case_seq CROSS JOIN series s ON s.id = p.series"  \
    " WHERE p.id = " id

/* clang-format on */

/* A condition on the row `h` of `hosts`. */
#define KV_HOST_IS_RETIRED                                                                         \
    "EXISTS (SELECT 1 FROM retired_hosts r WHERE r.host = h.host"                                  \
    " AND coalesce(r.target = h.target, 1) AND until_ms >= h.reported_ms)"

/* Starts a query with `host_failures`: how many cases fail steadily on each host, unwaived. */
#define KV_HOST_FAILURES                                                                           \
    "host_failures AS MATERIALIZED (SELECT target, host, sum(n) failing FROM"                      \
    " (SELECT place, count(*) n FROM standings INDEXED BY standings_open"                          \
    "  WHERE status AND status = 1 AND waived_until_ms <= ?1 AND case_seq NOT IN"                  \
    "  (SELECT seq FROM cases WHERE status > 0 AND retired) GROUP BY place)"                       \
    " CROSS JOIN places ON id = place GROUP BY target, host)"
