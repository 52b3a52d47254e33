#include "daemon/http/routes.h"
#include "daemon/http/history/handlers.h"

#define FILTERS "op dtype backend host target state verdict case run label since until"
#define PAGING " limit cursor format"

const kv_route kv_history_routes[] = {
    {"GET", "/v1/jobs", kv_serve_job_list, KV_ON_READER, .query = FILTERS PAGING},
    {"GET", "/v1/runs", kv_serve_run_list, KV_ON_READER, .query = FILTERS PAGING " name run_key"},
    {"GET", "/v1/cases", kv_serve_case_list, KV_ON_READER,
     .query = "op dtype backend host target status verdict case run label since until" PAGING},
    {"GET", "/v1/history", kv_serve_counts, KV_ON_READER,
     .query = FILTERS PAGING " group_by bucket"},
    {"GET", "/v1/runs/{}/failures", kv_serve_failures, KV_ON_READER, .query = "format"},
    {"GET", "/v1/runs/{}/changes", kv_serve_changes, KV_ON_READER, .query = "baseline"},
    {"GET", "/v1/runs/{}/junit", kv_serve_junit, .pool = KV_ON_READER},
    {"GET", "/v1/export", kv_serve_export, KV_ON_READER, .query = "run"},
    {"POST", "/v1/import", kv_serve_import, KV_ON_BULK, .spooled = true},
    {"GET", "/v1/backup", kv_serve_backup, KV_ON_BULK, .query = "tensors", .privileged = true},
    {"GET", "/metrics", kv_serve_metrics, .pool = KV_ON_LOOP},
    {0},
};
