#include "daemon/http/routes.h"
#include "daemon/http/history/handlers.h"

#define FILTERS "op dtype backend host target state verdict case run label since until"
#define PAGING " limit cursor format"

const kv_route kv_history_routes[] = {
    {"GET", "/v1/jobs", kv_serve_job_list, KV_ON_READER, .query = FILTERS PAGING},
    {"GET", "/v1/runs", kv_serve_run_list, KV_ON_READER, .query = FILTERS PAGING " name run_key"},
    {"GET", "/v1/cases", kv_serve_case_list, KV_ON_READER,
     .query = "op dtype backend host target status verdict case run label since until"
              " waived retired first_bad" PAGING},
    {"GET", "/v1/history", kv_serve_counts, KV_ON_READER,
     .query = FILTERS PAGING " group_by bucket"},
    {"GET", "/v1/runs/{}/failures", kv_serve_failures, KV_ON_READER, .query = "format"},
    {"GET", "/v1/runs/{}/changes", kv_serve_changes, KV_ON_READER, .query = "baseline"},
    {"GET", "/v1/runs/{}/junit", kv_serve_junit, .pool = KV_ON_READER},
    {"GET", "/v1/targets", kv_serve_target_list, KV_ON_READER,
     .query = "target silent_after limit cursor"},
    {"GET", "/v1/morning", kv_serve_morning, KV_ON_READER, .query = "backend target silent_after"},
    {"GET", "/v1/waivers", kv_serve_waiver_list, KV_ON_READER, .query = "withdrawn" PAGING},
    {"POST", "/v1/waivers", kv_serve_new_ruling, .pool = KV_ON_DISK},
    {"GET", "/v1/waivers/{}", kv_serve_ruling, .pool = KV_ON_READER},
    {"POST", "/v1/waivers/{}/renew", kv_serve_renewal, .pool = KV_ON_DISK},
    {"POST", "/v1/waivers/{}/withdraw", kv_serve_withdrawal, .pool = KV_ON_DISK},
    {"GET", "/v1/retirements", kv_serve_retirement_list, KV_ON_READER, .query = "withdrawn" PAGING},
    {"POST", "/v1/retirements", kv_serve_new_ruling, .pool = KV_ON_DISK},
    {"GET", "/v1/retirements/{}", kv_serve_ruling, .pool = KV_ON_READER},
    {"POST", "/v1/retirements/{}/withdraw", kv_serve_withdrawal, .pool = KV_ON_DISK},
    {"GET", "/v1/slowdowns", kv_serve_slowdown_list, KV_ON_READER,
     .query = "op dtype backend target case run first_slow" PAGING},
    {"GET", "/v1/acceptances", kv_serve_acceptance_list, KV_ON_READER, .query = "withdrawn" PAGING},
    {"POST", "/v1/acceptances", kv_serve_new_ruling, .pool = KV_ON_DISK},
    {"GET", "/v1/acceptances/{}", kv_serve_ruling, .pool = KV_ON_READER},
    {"POST", "/v1/acceptances/{}/withdraw", kv_serve_withdrawal, .pool = KV_ON_DISK},
    {"GET", "/v1/export", kv_serve_export, KV_ON_READER, .query = "run"},
    {"POST", "/v1/import", kv_serve_import, KV_ON_BULK, .spooled = true},
    {"GET", "/v1/backup", kv_serve_backup, KV_ON_BULK, .query = "tensors", .privileged = true},
    {"GET", "/metrics", kv_serve_metrics, .pool = KV_ON_LOOP},
    {0},
};
