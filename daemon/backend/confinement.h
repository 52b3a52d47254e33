/* The runners' confinement, from the daemon's side: its terms, and explaining what it refused. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/capture.h"

/* Words for a runner's command line, which end with NULL. Start from zeros. */
typedef struct {
    char **items;
    size_t count;
} kv_words;
void kv_words_add(kv_words *words, const char *word);
void kv_words_free(kv_words *words);

/* Refuses a writable path that is missing or would expose a secret, and logs what this kernel can't
 * stop. */
bool kv_confinement_check(const kv_confinement *confinement, kv_error *error);

/* Adds the terms for the plugin of that name. Links are followed as they now are. */
void kv_confinement_add_terms(const kv_confinement *confinement, const char *name, kv_words *words);

/* The kernel doesn't say what it refused, so this goes by the plugin's last errno and its words.
 * With a sign of a refusal, a failed call's message names the settings. Gives whether the job's log
 * should have kv_confinement_note. */
bool kv_confinement_explain(kv_call_outcome *outcome, int last_error, const kv_capture *log);
extern const char kv_confinement_note[];
