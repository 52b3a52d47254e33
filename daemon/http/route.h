/* A route, as the tables of them list it. */
#pragma once

#include <stdbool.h>

typedef struct kv_exchange kv_exchange;
typedef void kv_handler(kv_exchange *exchange);

/* Where a handler runs. Each pool has threads of its own, so none waits behind a kernel. */
typedef enum {
    KV_ON_LOOP,         /* must not block */
    KV_ON_LOOP_BATCHED, /* the same, but back to back once the sockets are read, so caches stay warm
                         */
    KV_ON_READER,       /* queries that take milliseconds */
    KV_ON_BULK,         /* work that grows with the database */
    KV_ON_PARSER,       /* work that grows with a posted job or suite */
    KV_ON_DISK,         /* uploads */
    KV_POOL_END
} kv_pool;

typedef struct {
    const char *method; /* NULL ends a table; GET serves HEAD too */
    const char *path;   /* "{}" matches any one segment; the first path to match owns a URL */
    kv_handler *handle;
    kv_pool pool;
    const char *query; /* the parameters it takes, separated by spaces; others get a 422 */
    bool spooled;      /* the body goes to a file, under the upload quota, not to memory */
    bool privileged;   /* needs a write token although it is a GET */

    /* Optional: on a disk thread before a long body is read, to refuse it by replying. */
    kv_handler *precheck;
} kv_route;
