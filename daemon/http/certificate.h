/* The certificate that TLS handshakes present. A process has one, since GnuTLS passes its callback
 * no context. For the loop thread. */
#pragma once

#include "daemon/base/error.h"

#include <gnutls/abstract.h>

/* From PEM text. On failure the earlier certificate stays in use. Open connections keep theirs. */
bool kv_certificate_install(const char *chain, const char *key, kv_error *error);
void kv_certificate_forget(void);

gnutls_certificate_retrieve_function3 kv_certificate_present;
