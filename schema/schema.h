/* The API's description: openapi.json, which stands alone, and each JSON Schema. */
#pragma once

#include "daemon/base/embedded.h"

extern const kv_embedded_file kv_schema_files[];
