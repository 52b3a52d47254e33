/* A store in a fresh folder, and short ways to fill it and ask it. */
#pragma once

#include "daemon/store/query.h"
#include "daemon/store/store.h"

#include <criterion/criterion.h>
#include <jansson.h>

extern uv_loop_t loop;
extern kv_store *store;
extern char db_path[128];

/* For TestSuite's .init and .fini. */
void start_store(void);
void remove_store(void);

void open_store(void);
void close_store(void);

/* A passing job, whose document is {"id":ID}. Its strings last until the next but fifteen. */
kv_job_record a_job(int number);
kv_run_record a_run(const char *id);

bool put_job_work(kv_db *db, void *job, kv_error *error);
void put_job(kv_job_record job);
void put_run(kv_run_record run);

/* Within a write, does what the writer would get round to after it. */
void complete_views(kv_db *db);

/* Fails the test unless the work succeeds. */
void must_write(kv_store_work *work, void *context);
void must_read(kv_store_work *work, void *context);

/* Every item, or those of the first pages, fetched in pages of that size. */
json_t *list_pages(kv_list *list, kv_filter filter, int page_size, int pages);
json_t *list_all(kv_list *list, kv_filter filter, int page_size);
int count_of(kv_list *list, kv_filter filter);

/* Whether the list's items, each cut down to one member, are this JSON array with ' for ". */
void expect_members(kv_list *list, kv_filter filter, const char *key, const char *expected);
