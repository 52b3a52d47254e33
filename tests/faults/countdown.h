/* For libraries preloaded into the daemon: picks the call that is to fail. */
#pragma once

#include <stdbool.h>

/* True for call number $KEVAL_FAIL_AT, counted from the first connection. Says so on stderr. */
bool kv_should_fail(void);
