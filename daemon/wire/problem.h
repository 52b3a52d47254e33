/* An error as an RFC 9457 problem document. */
#pragma once

#include "daemon/wire/writer.h"

void kv_write_problem(kv_writer *out, const kv_error *error);
