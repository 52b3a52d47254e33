#include "tests/unit/store/fixture.h"

#include "daemon/store/entries.h"
#include "daemon/store/ledger/tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uv_loop_t loop;
kv_store *store;
char db_path[128];

static char folder[] = "/tmp/keval-store-XXXXXX";

void open_store(void) {
    kv_error error;
    store = kv_store_open(&loop, db_path, &error);
    cr_assert(store, "%s", error.detail);
}

void close_store(void) {
    if (store)
        kv_store_close(store);
    store = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
}

void start_store(void) {
    cr_assert(mkdtemp(folder));
    snprintf(db_path, sizeof db_path, "%s/keval.db", folder);
    uv_loop_init(&loop);
    open_store();
}

void remove_store(void) {
    close_store();
    uv_loop_close(&loop);
    unlink(db_path);
    rmdir(folder);
}

kv_job_record a_job(int number) {
    static struct { char id[16], document[32]; } texts[16];
    static int turn;
    turn = (turn + 1) % 16;
    snprintf(texts[turn].id, sizeof texts->id, "%d", number);
    snprintf(texts[turn].document, sizeof texts->document, "{\"id\":%d}", number);
    return (kv_job_record){.id = texts[turn].id,
                           .created_ms = 1000 + abs(number),
                           .state = "done",
                           .verdict = KV_PASS,
                           .case_hash = "c",
                           .op = "exp",
                           .dtype = "float32",
                           .backend = "mine",
                           .host = "node",
                           .target = "cpu",
                           .document = texts[turn].document};
}

kv_run_record a_run(const char *id) {
    return (kv_run_record){.id = id,
                           .created_ms = 1000,
                           .state = "done",
                           .verdict = KV_PASS,
                           .name = "nightly",
                           .backend = "mine",
                           .host = "node",
                           .target = "cpu",
                           .document = "{\"total\":1,\"counts\":{\"pass\":1}}"};
}

void must_write(kv_store_work *work, void *context) {
    kv_error error = {0};
    cr_assert(kv_store_write_now(store, work, context, &error), "%s", error.detail);
}

void must_read(kv_store_work *work, void *context) {
    kv_error error = {0};
    cr_assert(kv_store_read_now(store, work, context, &error), "%s", error.detail);
}

bool put_job_work(kv_db *db, void *job, kv_error *error) {
    return kv_db_put_job(db, job, error);
}

void put_job(kv_job_record job) {
    must_write(put_job_work, &job);
}

static bool put_run_work(kv_db *db, void *run, kv_error *error) {
    return kv_db_put_run(db, run, error);
}

void put_run(kv_run_record run) {
    must_write(put_run_work, &run);
}

typedef struct {
    kv_list *list;
    kv_filter filter;
    kv_page page;
    int pages;
} listing;

static void collect(void *items, const char *item) {
    json_array_append_new(items, json_loads(item, 0, NULL));
}

static bool read_pages(kv_db *db, void *context, kv_error *error) {
    listing *self = context;
    do {
        if (!self->list(db, &self->filter, &self->page, error))
            return false;
    } while (self->page.cursor && --self->pages);
    return true;
}

json_t *list_pages(kv_list *list, kv_filter filter, int page_size, int pages) {
    listing self = {list, filter, {page_size, .visit = collect, .context = json_array()}, pages};
    must_read(read_pages, &self);
    return self.page.context;
}

json_t *list_all(kv_list *list, kv_filter filter, int page_size) {
    return list_pages(list, filter, page_size, INT32_MAX);
}

int count_of(kv_list *list, kv_filter filter) {
    json_t *items = list_all(list, filter, 1000);
    int count = (int)json_array_size(items);
    json_decref(items);
    return count;
}

void expect_members(kv_list *list, kv_filter filter, const char *key, const char *expected) {
    json_t *items = list_all(list, filter, 2), *members = json_array(), *item;
    size_t index;
    json_array_foreach(items, index, item) {
        json_array_append(members, json_object_get(item, key));
    }
    char *text = json_dumps(members, JSON_COMPACT);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    cr_expect_str_eq(text, expected, "%s: %s, not %s", key, text, expected);
    free(text);
    json_decref(members);
    json_decref(items);
}

void complete_views(kv_db *db) {
    kv_entries_post(db);
    for (db->views_due = true; db->views_due;)
        kv_views_advance(db);
}
