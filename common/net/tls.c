#include "common/net/tls.h"

#include "common/os/input.h"

#include <gnutls/x509.h>
#include <stdlib.h>

enum { LARGEST_FILE = 1024 * 1024 };

static bool read_pem(const char *what, const char *path, struct ry_buffer *text,
                     struct ry_error *error)
{
    struct ry_error problem;

    if (!ry_input_read_file(path, LARGEST_FILE, text, &problem))
        return ry_fail(error, "the TLS %s: %s", what, problem.message);
    ry_buffer_append_char(text, '\0');
    return !text->failed || ry_fail(error, "out of memory");
}

static gnutls_datum_t datum_of(const struct ry_buffer *text)
{
    return (gnutls_datum_t){(unsigned char *)text->data, (unsigned)text->size - 1};
}

static bool load_ca(struct ry_tls *tls, struct ry_error *error)
{
    if (!read_pem("CA", tls->settings.ca, &tls->ca, error))
        return false;
    gnutls_datum_t ca = datum_of(&tls->ca);

    return gnutls_certificate_set_x509_trust_mem(tls->credentials, &ca, GNUTLS_X509_FMT_PEM) > 0 ||
           ry_fail(error, "the TLS CA %s holds no certificate in PEM format", tls->settings.ca);
}

static bool load_own(struct ry_tls *tls, struct ry_error *error)
{
    const struct ry_tls_settings *paths = &tls->settings;

    if (!read_pem("certificate", paths->certificate, &tls->certificate, error) ||
        !read_pem("key", paths->key, &tls->key, error))
        return false;
    if (!strstr(tls->certificate.data, "-----BEGIN CERTIFICATE-----"))
        return ry_fail(error, "the TLS certificate %s holds no certificate in PEM format",
                       paths->certificate);
    if (!strstr(tls->key.data, "PRIVATE KEY-----"))
        return ry_fail(error, "the TLS key %s holds no private key in PEM format", paths->key);
    if (strstr(tls->key.data, "BEGIN ENCRYPTED") || strstr(tls->key.data, "4,ENCRYPTED"))
        return ry_fail(error, "the TLS key %s is encrypted; `openssl pkey` writes one that is not",
                       paths->key);
    gnutls_datum_t certificate = datum_of(&tls->certificate);
    gnutls_datum_t key = datum_of(&tls->key);
    int result = gnutls_certificate_set_x509_key_mem(tls->credentials, &certificate, &key,
                                                     GNUTLS_X509_FMT_PEM);

    if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return ry_fail(error, "the TLS key %s does not match the certificate %s", paths->key,
                       paths->certificate);
    return result >= 0 || ry_fail(error, "cannot use the TLS certificate %s with the key %s: %s",
                                  paths->certificate, paths->key, gnutls_strerror(result));
}

struct ry_tls *ry_tls_open(const struct ry_tls_settings *settings, struct ry_error *error)
{
    if (!settings->certificate != !settings->key) {
        ry_fail(error, "ROLLYARD_TLS_CERT and ROLLYARD_TLS_KEY go together; give both or neither");
        return NULL;
    }
    struct ry_tls *tls = ry_allocate(sizeof *tls, error);

    if (!tls)
        return NULL;
    tls->settings = *settings;
    if ((gnutls_certificate_allocate_credentials(&tls->credentials) == 0 ||
         ry_fail(error, "out of memory")) &&
        (!settings->ca || load_ca(tls, error)) && (!settings->key || load_own(tls, error)))
        return tls;
    ry_tls_free(tls);
    return NULL;
}

/* What a certificate must say for a role. Returns how many of `demands` apply. */
static unsigned list_demands(const struct ry_tls *tls, enum ry_tls_role role,
                             gnutls_typed_vdata_st demands[2])
{
    const char *purpose =
        role == RY_TLS_LISTENER ? GNUTLS_KP_TLS_WWW_SERVER : GNUTLS_KP_TLS_WWW_CLIENT;

    demands[0] = (gnutls_typed_vdata_st){GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)purpose, 0};
    demands[1] =
        (gnutls_typed_vdata_st){GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)tls->settings.name, 0};
    return role == RY_TLS_CALLER ? 1 : 2;
}

static bool explain(const struct ry_tls *tls, const char *subject, unsigned faults,
                    enum ry_tls_role role, struct ry_error *error)
{
    if (!faults)
        return true;
    if (faults & GNUTLS_CERT_INSECURE_ALGORITHM)
        return ry_fail(error, "%s is signed with an insecure algorithm", subject);
    if (faults & (GNUTLS_CERT_SIGNER_NOT_FOUND | GNUTLS_CERT_SIGNATURE_FAILURE))
        return ry_fail(error, "%s does not come from the cluster's CA (--tls-ca)", subject);
    if (faults & GNUTLS_CERT_EXPIRED)
        return ry_fail(error, "%s has expired, or its CA's has", subject);
    if (faults & GNUTLS_CERT_NOT_ACTIVATED)
        return ry_fail(error, "%s is not valid yet; is the clock right?", subject);
    if (faults & GNUTLS_CERT_UNEXPECTED_OWNER)
        return ry_fail(error, "%s does not have the DNS name \"%s\" (--tls-name)", subject,
                       tls->settings.name);
    if (faults & GNUTLS_CERT_PURPOSE_MISMATCH)
        return ry_fail(error, "%s lacks the extended key usage %s", subject,
                       role == RY_TLS_LISTENER ? "serverAuth" : "clientAuth");
    return ry_fail(error, "%s is not valid; `openssl verify` may tell why", subject);
}

static void free_chain(gnutls_x509_crt_t *chain, unsigned length)
{
    for (unsigned i = 0; i < length; i++)
        gnutls_x509_crt_deinit(chain[i]);
    gnutls_free(chain);
}

bool ry_tls_check_own(const struct ry_tls *tls, enum ry_tls_role role, struct ry_error *error)
{
    gnutls_typed_vdata_st demands[2];
    gnutls_x509_trust_list_t trusted;
    gnutls_x509_crt_t *chain;
    unsigned length;
    unsigned faults = 0;
    struct ry_error subject;

    if (gnutls_certificate_get_x509_crt(tls->credentials, 0, &chain, &length) < 0)
        return ry_fail(error, "out of memory");
    gnutls_certificate_get_trust_list(tls->credentials, &trusted);
    if (gnutls_x509_trust_list_verify_crt2(trusted, chain, length, demands,
                                           list_demands(tls, role, demands), 0, &faults, NULL) < 0)
        faults = GNUTLS_CERT_INVALID;
    free_chain(chain, length);
    ry_fail(&subject, "the TLS certificate %s", tls->settings.certificate);
    return explain(tls, subject.message, faults, role, error);
}

bool ry_tls_check_peer(const struct ry_tls *tls, gnutls_session_t session, enum ry_tls_role role,
                       struct ry_error *error)
{
    gnutls_typed_vdata_st demands[2];
    unsigned faults = 0;
    int result = gnutls_certificate_verify_peers(session, demands, list_demands(tls, role, demands),
                                                 &faults);

    if (result == GNUTLS_E_NO_CERTIFICATE_FOUND)
        return ry_fail(error, "it has shown no certificate");
    return explain(tls, "its certificate", result < 0 ? GNUTLS_CERT_INVALID : faults, role, error);
}

static time_t earlier(time_t expiry, gnutls_x509_crt_t certificate)
{
    time_t its = gnutls_x509_crt_get_expiration_time(certificate);

    return expiry && expiry < its ? expiry : its;
}

time_t ry_tls_expiry(const struct ry_tls *tls)
{
    gnutls_x509_crt_t *chain;
    gnutls_x509_crt_t root;
    unsigned length;
    time_t expiry = 0;

    if (gnutls_certificate_get_x509_crt(tls->credentials, 0, &chain, &length) < 0)
        return 0;
    for (unsigned i = 0; i < length; i++)
        expiry = earlier(expiry, chain[i]);
    if (gnutls_certificate_get_issuer(tls->credentials, chain[length - 1], &root, 0) == 0)
        expiry = earlier(expiry, root);
    free_chain(chain, length);
    return expiry;
}

void ry_tls_free(struct ry_tls *tls)
{
    if (!tls)
        return;
    if (tls->credentials)
        gnutls_certificate_free_credentials(tls->credentials);
    ry_buffer_free(&tls->certificate);
    ry_buffer_free(&tls->key);
    ry_buffer_free(&tls->ca);
    free(tls);
}
