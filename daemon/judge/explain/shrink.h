/* The search for a simpler case that fails as a given one does. */
#pragma once

#include "daemon/model/result.h"

typedef enum { KV_FAILS_OTHERWISE, KV_FAILS_ALIKE, KV_STOP_SHRINKING } kv_shrink_answer;

/* Tries a validated case. The same answers always lead to the same next case, so a search can be
 * taken up again from its answers alone. */
typedef struct kv_shrink_oracle kv_shrink_oracle;
struct kv_shrink_oracle {
    kv_shrink_answer (*try_case)(kv_shrink_oracle *self, const kv_spec *candidate);
};

enum { KV_MAX_SHRINK_TRIES = 200 };

/* Keeps within the case's own offer. `worst` may be NULL. If a simpler case fails alike, gives it
 * for the caller to free, and returns true. */
bool kv_shrink(const kv_spec *failing, const kv_worst *worst, kv_shrink_oracle *oracle,
               kv_spec *smallest);

/* An elementwise case as `length` copies of one element's inputs. It is the caller's to free, even
 * if it isn't valid. */
bool kv_case_of_element(const kv_spec *original, const kv_worst *element, int64_t length,
                        kv_spec *spec);
