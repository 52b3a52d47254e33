/* Questions about many jobs. Each answer is a series of JSON objects, which
 * schema/history.json describes. */
#pragma once

#include "daemon/store/records.h"

enum { KV_MAX_LABEL_FILTERS = 8, KV_MAX_GROUP_KEYS = 12 };

/* A field that is NULL or 0 matches everything. Bit N of a set stands for the Nth name. */
typedef struct {
    const char *op, *dtype, *backend, *host, *target, *case_hash, *run_id;
    const char *name, *run_key; /* of runs */
    unsigned states, verdicts, statuses;
    kv_label labels[KV_MAX_LABEL_FILTERS];
    int label_count;
    int64_t from_ms, before_ms; /* of creation */

    /* For cases. */
    enum { KV_WAIVED_OR_NOT, KV_ONLY_WAIVED, KV_ONLY_UNWAIVED } waived;
    bool retired;          /* only those, which are otherwise left out */
    const char *first_bad; /* a build */

    const char *first_slow; /* for slowdowns: a build */

    bool withdrawn;     /* for rulings: only those, which are otherwise left out */
    int64_t silence_ms; /* for targets: how long without a report makes a host silent */

    /* For counts: "op", "dtype", "backend", "host", "target", "day" or "label:KEY". */
    const char *group_keys[KV_MAX_GROUP_KEYS];
    int group_key_count;
} kv_filter;

typedef void kv_item_visitor(void *context, const char *item);

/* `cursor` is 0 for the first page. A list leaves the next page's there, or 0 after the last. */
typedef struct {
    int limit;
    int64_t cursor;
    kv_item_visitor *visit;
    void *context;
    bool full; /* the visitor may set it, to end the page before its limit */
} kv_page;

typedef bool kv_list(kv_db *db, const kv_filter *filter, kv_page *page, kv_error *error);

/* The latest to arrive comes first. */
kv_list kv_db_list_jobs, kv_db_list_runs, kv_db_list_cases;

/* Of the filter, it heeds the case, op, dtype, backend, target, run and `first_slow`. */
kv_list kv_db_list_slowdowns;

/* By name. Of the filter, it heeds `target` and `silence_ms`. */
kv_list kv_db_list_targets;

/* Visits each member of the morning's report, as JSON. It heeds those two, and `backend`. */
typedef void kv_part_visitor(void *context, const char *name, const char *json);
bool kv_db_morning(kv_db *db, const kv_filter *filter, kv_part_visitor *visit, void *context,
                   kv_error *error);

/* Verdicts counted by group, in the order of the keys. */
kv_list kv_db_list_counts;

/* The failures and errors of the filter's run by op and diagnosis, commonest first, in one page. */
kv_list kv_db_list_failures;

/* Whether any job or run has ever had exactly this name. */
typedef enum { KV_OP_NAME, KV_DTYPE_NAME, KV_BACKEND_NAME } kv_name_kind;
bool kv_db_has_name(kv_db *db, kv_name_kind kind, const char *name, bool *has, kv_error *error);

/* False, with KV_NOT_FOUND, unless there is such a run. */
bool kv_db_require_run(kv_db *db, const char *run_id, kv_error *error);

/* Visits the documents of a run's jobs in order of arrival. */
bool kv_db_run_jobs(kv_db *db, const char *run_id, kv_item_visitor *visit, void *context,
                    kv_error *error);

/* The whole run, or one with shards missing, that was created last before this one and had its
 * name, backend and target. Unless this one is sharded, one that shares a host with it is
 * preferred. "" if there is none. */
bool kv_db_previous_run(kv_db *db, const char *run_id, char previous[KV_UUID_SIZE],
                        kv_error *error);

/* `kind` is an index into kv_change_kinds. Without a baseline, every case is new. With
 * `looks_back`, a verdict is compared with its case's last, which the baseline may lack. */
enum { KV_CHANGE_KINDS = 6 };
extern const char *const kv_change_kinds[KV_CHANGE_KINDS];
typedef void kv_change_visitor(void *context, int kind, const char *item);
bool kv_db_changes(kv_db *db, const char *run_id, const char *baseline_id, bool looks_back,
                   kv_change_visitor *visit, void *context, kv_error *error);

/* One figure of a metric, in Prometheus's terms. Those of one name are visited together. */
typedef struct {
    const char *name, *type, *help;
    const char *labels[9]; /* a name and a value for each, and then NULL */
    double value;
} kv_figure;
typedef void kv_figure_visitor(void *context, const kv_figure *figure);
bool kv_db_figures(kv_db *db, kv_figure_visitor *visit, void *context, kv_error *error);
