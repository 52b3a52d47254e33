/* The tokens and the certificate, from the files that the options name. */
#pragma once

#include "daemon/http/access.h"
#include "daemon/options.h"

bool kv_credentials_read(const kv_options *options, kv_access *access, kv_error *error);

/* Reads each again, and logs the outcome. One whose file is bad stays as it was. */
void kv_credentials_reload(const kv_options *options, kv_access *access);
