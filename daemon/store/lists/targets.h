/* SQL for targets and their hosts. It takes the time as ?1, a target or NULL as ?2, and as ?3 the
 * time before which a last report means silence. */
#pragma once

#include "daemon/store/items.h"

/* A host that has given only skips and errors for half a day is as good as dead. */
#define KV_REPORTING(reported, judged)                                                             \
    "CASE WHEN " reported " < ?3 THEN 'silent' WHEN " reported " - " judged " > 12 * 3600000"      \
    " THEN 'no_verdicts' ELSE 'reporting' END"

#define KV_LAST_TIMES(reported, judged)                                                            \
    "'last_report_at', time_text(" reported "),"                                                   \
    " 'last_verdict_at', iif(" judged ", time_text(" judged "), NULL)"

/* clang-format off */

/* Starts a query with `targets`, whose items list the hosts that meet the condition. */
#define KV_TARGETS(listed)                                                                         \
    "WITH " KV_HOST_FAILURES ","                                                                   \
    " boards AS MATERIALIZED (SELECT h.*, coalesce(failing, 0) failing,"                           \
    "  iif(" KV_HOST_IS_RETIRED ", 'retired', " KV_REPORTING("reported_ms", "judged_ms") ") status" \
    "  FROM hosts h LEFT JOIN host_failures USING (target, host) WHERE coalesce(target = ?2, 1)"   \
    "  ORDER BY target, host),"                                                                    \
    " targets AS (SELECT target, total(status IN ('silent', 'no_verdicts')) quiet,"                \
    "  json_object('target', target,"                                                              \
    "   'status', iif(min(status = 'retired'), 'retired', "                                        \
            KV_REPORTING("max(reported_ms) FILTER (WHERE status != 'retired')",                    \
                         "max(judged_ms) FILTER (WHERE status != 'retired')") "), "                \
        KV_LAST_TIMES("max(reported_ms)", "max(judged_ms)") ","                                    \
    "   'host_count', count(*) FILTER (WHERE status != 'retired'),"                                \
    "   'hosts', json_group_array(json_object('host', host, 'status', status, "                    \
            KV_LAST_TIMES("reported_ms", "judged_ms") ", 'failing', failing))"                     \
    "    FILTER (WHERE " listed ")) item"                                                          \
    "  FROM boards GROUP BY target)"

/* clang-format on */
