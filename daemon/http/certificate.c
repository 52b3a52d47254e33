#include "daemon/http/certificate.h"

#include "daemon/base/memory.h"

#include <string.h>

static gnutls_certificate_credentials_t installed;

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

bool kv_certificate_install(const char *chain, const char *key, kv_error *error) {
    gnutls_datum_t chain_pem = datum_of(chain), key_pem = datum_of(key);
    gnutls_certificate_credentials_t fresh = NULL;
    gnutls_certificate_allocate_credentials(&fresh);
    int status = gnutls_certificate_set_x509_key_mem(kv_required(fresh), &chain_pem, &key_pem,
                                                     GNUTLS_X509_FMT_PEM);
    if (status < 0) {
        gnutls_certificate_free_credentials(fresh);
        return kv_fail(error, KV_UNAVAILABLE,
                       "--tls-cert and --tls-key must be a PEM certificate and its unencrypted "
                       "key: %s",
                       gnutls_strerror(status));
    }
    kv_certificate_forget();
    installed = fresh;
    return true;
}

void kv_certificate_forget(void) {
    if (installed)
        gnutls_certificate_free_credentials(installed);
    installed = NULL;
}

/* Each of these imports what GnuTLS has read once already, so it can only run out of memory. */
static void require(int status) {
    if (status < 0)
        kv_required(NULL);
}

static gnutls_pcert_st *copy_chain(unsigned *length) {
    gnutls_datum_t der;
    for (*length = 1; gnutls_certificate_get_crt_raw(installed, 0, *length, &der) == 0;)
        ++*length;
    gnutls_pcert_st *chain = kv_required(gnutls_calloc(*length, sizeof *chain));
    for (unsigned i = 0; i < *length; i++) {
        require(gnutls_certificate_get_crt_raw(installed, 0, i, &der));
        require(gnutls_pcert_import_x509_raw(&chain[i], &der, GNUTLS_X509_FMT_DER, 0));
    }
    return chain;
}

static gnutls_privkey_t copy_key(void) {
    gnutls_x509_privkey_t copy;
    gnutls_privkey_t key;
    require(gnutls_certificate_get_x509_key(installed, 0, &copy));
    require(gnutls_privkey_init(&key));
    require(gnutls_privkey_import_x509(key, copy, GNUTLS_PRIVKEY_IMPORT_AUTO_RELEASE));
    return key;
}

/* A handshake gets copies, which GnuTLS frees, so that a reload can't pull them from under it. */
int kv_certificate_present(gnutls_session_t session, const struct gnutls_cert_retr_st *request,
                           gnutls_pcert_st **chain, unsigned *chain_length,
                           gnutls_ocsp_data_st **staples, unsigned *staple_count,
                           gnutls_privkey_t *key, unsigned *flags) {
    (void)session;
    (void)request;
    *chain = copy_chain(chain_length);
    *key = copy_key();
    *staples = NULL;
    *staple_count = 0;
    *flags = GNUTLS_CERT_RETR_DEINIT_ALL;
    return 0;
}
