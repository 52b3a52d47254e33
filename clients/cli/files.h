/* Files and folders. Each function dies, naming the file, where it can't do its job. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

FILE *kv_open(const char *path, const char *mode);
void kv_close(FILE *file, const char *path);

/* A new string with the whole file, which may be a pipe. */
char *kv_read_file(const char *path, size_t *size);

/* The size of a regular file, or -1 if there is none. */
long long kv_file_size(const char *path);

/* False if the file ends before so many bytes from `start` are copied. */
bool kv_copy_part(const char *path, unsigned long long start, unsigned long long bytes, FILE *out);

/* A new string with the end of a log, or "" if there is none. */
char *kv_read_tail(const char *path, long bytes);

/* A file that takes its name only once it is whole and on disk, and is removed otherwise. */
typedef struct {
    FILE *file;
    char *partial;
} kv_draft;
void kv_draft_start(kv_draft *draft, const char *near);
void kv_draft_commit(kv_draft *draft, const char *path);

/* A folder for this user alone, removed when keval ends. Always the same one. */
const char *kv_scratch_folder(void);

void kv_make_folders(const char *path);
void kv_remove_tree(const char *path);

/* A new string with the path of `name` from keval's own folder, or NULL if nothing is there. */
char *kv_find_beside(const char *name);
