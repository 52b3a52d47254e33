/* SQLite writes each page of its log with two system calls, which is much of a commit's cost. This
 * file system gathers them, and is otherwise the usual one. */
#pragma once

/* Its name. Only for a connection with `synchronous = FULL`, which syncs a commit's pages before
 * any other connection hears of them. */
const char *kv_batched_log_vfs(void);
