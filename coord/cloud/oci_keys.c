#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/limits.h"
#include "cloud/crypto.h"
#include "cloud/oci.h"
#include "cloud/profile.h"
#include "cloud/regions.h"

static const char *const IDENTITY_FILES[] = {"identity/cert.pem", "identity/intermediate.pem",
                                             "identity/key.pem"};

struct identity {
    char *files[COUNT_OF(IDENTITY_FILES)];
    size_t count;
};

/* A variable comes before the profile, and that before [DEFAULT]. */
static char *setting(struct arena *arena, const char *text, const char *profile, const char *key,
                     const char *variable)
{
    const char *section = ini_has_key(arena, text, profile, key) ? profile : "DEFAULT";
    return profile_choose("", variable, ini_value(arena, text, section, key));
}

static const char *described_domain(json_object *description, const char *region)
{
    return strcasecmp(json_get_text(description, "regionIdentifier"), region) == 0
               ? json_get_text(description, "realmDomainComponent")
               : "";
}

/* Oracle's SDKs learn of a new region from this file, and then from these variables. */
static const char *find_domain(struct arena *arena, const char *region)
{
    struct error unread;
    const char *domain = text_or_empty(regions_oracle_domain(region));
    json_object *filed = json_read(
        arena,
        text_or_empty(files_read_text(arena, profile_path(arena, "~/.oci/regions-config.json"),
                                      CONFIG_BYTES_MAX, &unread)));
    size_t count =
        json_object_is_type(filed, json_type_array) ? json_object_array_length(filed) : 0;
    for (size_t i = 0; i < count && !domain[0]; i++)
        domain = described_domain(json_object_array_get_idx(filed, i), region);
    if (!domain[0])
        domain = described_domain(json_read(arena, profile_choose("", "OCI_REGION_METADATA", "")),
                                  region);
    return profile_choose(domain, "OCI_DEFAULT_REALM", "oraclecloud.com");
}

/* The oci command also takes a region's three letters, which name no host. */
static bool find_endpoint(struct session *session, const Provider *provider, struct error *error)
{
    const char *region = session->region;
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
        (!strchr(region, '-') && !(region[0] && provider->endpoint[0])))
        return error_set(error,
                         "give the provider \"region\", with its whole name as in eu-frankfurt-1");
    if (!provider->endpoint[0] && profile_choose("", "OCI_CLI_ENDPOINT", "")[0])
        return error_set(error,
                         "OCI_CLI_ENDPOINT is set; unset it, or give the provider \"endpoint\"");
    session->domain = profile_choose(provider->domain, NULL, find_domain(session->arena, region));
    session->endpoint =
        profile_choose(provider->endpoint, NULL,
                       arena_printf(session->arena, "https://iaas.%s.%s", region, session->domain));
    session->ca_file = profile_choose("", "OCI_CLI_CERT_BUNDLE", "");
    return true;
}

static bool exists(struct arena *arena, const char *path)
{
    return access(profile_path(arena, path), F_OK) == 0;
}

/* OCI_CONFIG_FILE counts only if the usual file is missing. */
static const char *choose_file(struct arena *arena, const Provider *provider)
{
    const char *usual = "~/.oci/config", *old = "~/.oraclebmc/config",
               *found = exists(arena, usual) ? usual
                                             : profile_choose("", "OCI_CONFIG_FILE",
                                                              exists(arena, old) ? old : usual);
    return profile_path(arena,
                        profile_choose(provider->credentials_file, "OCI_CLI_CONFIG_FILE", found));
}

static const char *choose_profile(struct arena *arena, const Provider *provider)
{
    struct error unread;
    const char *settings = files_read_text(
        arena, profile_path(arena, profile_choose("", "OCI_CLI_RC_FILE", "~/.oci/oci_cli_rc")),
        CONFIG_BYTES_MAX, &unread);
    return profile_choose(
        provider->profile, "OCI_CLI_PROFILE",
        profile_choose(ini_value(arena, settings, "OCI_CLI_SETTINGS", "default_profile"), NULL,
                       "DEFAULT"));
}

/* Otherwise the keys of [DEFAULT] or of a neighbour could be taken for the profile's. */
static bool check_profile(struct arena *arena, const char *file, const char *text,
                          const char *profile, struct error *error)
{
    int bad_line = ini_first_bad_line(text);
    if (bad_line)
        return error_set(error, "line %d of %s is neither [PROFILE] nor KEY=VALUE", bad_line, file);
    if (!text_equal(profile, "DEFAULT") && !ini_has_section(arena, text, profile))
        return error_set(error, "there is no Oracle profile '%s' in %s", profile, file);
    if (setting(arena, text, profile, "authentication_type", NULL)[0])
        return error_set(error,
                         "the Oracle profile %s has authentication_type; give resv an API key, or "
                         "allow \"instance_credentials\"",
                         profile);
    if (ini_value(arena, text, profile, "security_token_file")[0] &&
        !ini_value(arena, text, profile, "user")[0])
        return error_set(error,
                         "the Oracle profile %s has security_token_file, which needs a person to "
                         "log in; give resv an API key",
                         profile);
    return true;
}

static bool read_api_key(struct session *session, const Provider *provider, struct error *error)
{
    struct arena *arena = session->arena;
    const char *file = choose_file(arena, provider), *profile = choose_profile(arena, provider),
               *text = files_read_text(arena, file, CONFIG_BYTES_MAX, error);
    if (!check_profile(arena, file, text, profile, error))
        return false;
    const char *tenancy = setting(arena, text, profile, "tenancy", "OCI_CLI_TENANCY"),
               *user = setting(arena, text, profile, "user", "OCI_CLI_USER"),
               *fingerprint = setting(arena, text, profile, "fingerprint", "OCI_CLI_FINGERPRINT"),
               *key_file = setting(arena, text, profile, "key_file", "OCI_CLI_KEY_FILE"),
               *pem = profile_choose("", "OCI_CLI_KEY_CONTENT", "");
    if (!session->region[0])
        session->region =
            profile_choose(setting(arena, text, profile, "region", NULL), "OCI_REGION", "");
    if (!tenancy[0] || !user[0] || !fingerprint[0] || (!key_file[0] && !pem[0]) ||
        !session->region[0])
        return error_set(error,
                         "there are no Oracle credentials: %s needs user, tenancy, fingerprint, "
                         "key_file and region under [%s]; or allow \"instance_credentials\"",
                         file, profile);
    pem = pem[0] ? pem
                 : files_read_text(arena, files_beside(arena, file, profile_path(arena, key_file)),
                                   CONFIG_BYTES_MAX, error);
    if (!pem)
        return false;
    session->identity = arena_printf(arena, "the user %s", user);
    session->key_id = arena_printf(arena, "%s/%s/%s", tenancy, user, fingerprint);
    session->signing_key = crypto_read_key(
        arena, pem, setting(arena, text, profile, "pass_phrase", "OCI_CLI_PASSPHRASE"));
    return session->signing_key || error_set(error,
                                             "the key of the Oracle profile %s is no private key "
                                             "in PEM, or its pass_phrase is wrong",
                                             profile);
}

bool oci_read_credentials(struct session *session, const Provider *provider, struct error *error)
{
    const char *way = profile_choose("", "OCI_CLI_AUTH", "api_key");
    session->region = profile_choose(provider->region, "OCI_CLI_REGION", "");
    if (provider->metadata_endpoint[0]) {
        session->identity = "the instance principal";
        session->signing_key = crypto_new_key(session->arena, &session->key_id);
        return find_endpoint(session, provider, error);
    }
    if (strcasecmp(way, "api_key") != 0)
        return error_set(error,
                         "OCI_CLI_AUTH is %s, and resv signs with an API key, or with "
                         "\"instance_credentials\"; unset it, or allow those",
                         way);
    return read_api_key(session, provider, error) && find_endpoint(session, provider, error);
}

static void on_token(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct session *session = call->session;
    json_object *json = json_read(call->arena, response->body);
    if (response->status != 200 || !json_get_text(json, "token")[0]) {
        provider_call_end(call, provider_outcome_of(response),
                          "cannot get a token for the instance: %s",
                          oci_describe_failure(call->arena, response));
        return;
    }
    session->token = text_escape(session->arena, json_get_text(json, "token"), "");
    session->key_id = arena_printf(session->arena, "ST$%s", session->token);
    words_add(session->arena, &session->secrets, session->token);
    provider_call_signed_in(call);
}

/* Where it starts in a certificate's subject; NULL if it is not there. */
static const char *tenancy_of(const char *subject)
{
    const char *unit = strstr(subject, "=opc-tenant:");
    unit = unit ? unit : strstr(subject, "=opc-identity:");
    return unit ? strchr(unit, ':') + 1 : NULL;
}

static void federate(struct provider_call *call, const struct identity *identity)
{
    struct arena *arena = call->arena;
    const Provider *provider = call->pool->provider;
    struct certificate leaf, intermediate;
    void *key = crypto_read_key(arena, identity->files[2], NULL);
    const char *tenancy = key && crypto_read_certificate(arena, identity->files[0], &leaf) &&
                                  crypto_read_certificate(arena, identity->files[1], &intermediate)
                              ? tenancy_of(leaf.subject)
                              : NULL;
    if (!tenancy) {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED,
                          "the instance's certificate or key cannot be read");
        return;
    }
    json_object *json = json_object_new_object();
    json_put_text(json, "certificate", leaf.base64);
    json_put_text(json, "publicKey", call->session->key_id);
    json_put(json, "intermediateCertificates", render_texts(&intermediate.base64, 1));
    json_put_text(json, "fingerprintAlgorithm", "SHA256");
    const char *endpoint = profile_choose(
        provider->auth_endpoint, NULL,
        arena_printf(arena, "https://auth.%s.%s", call->session->region, call->session->domain));
    struct http_request request = {"POST", arena_printf(arena, "%s/v1/x509", endpoint),
                                   .body = json_finish(arena, json, false)};
    oci_sign(arena, &request,
             arena_printf(arena, "%.*s/fed-x509-sha256/%s", (int)strcspn(tenancy, "/+"), tenancy,
                          leaf.fingerprint),
             key, false, time(NULL));
    provider_call_send(call, request, on_token, call);
}

static void fetch_identity(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct identity *identity = call->state;
    if (response && !provider_call_has_metadata(call, response))
        return;
    if (response)
        identity->files[identity->count++] = arena_strdup(call->arena, response->body);
    if (identity->count == COUNT_OF(IDENTITY_FILES)) {
        federate(call, identity);
        return;
    }
    struct http_request request = {"GET",
                                   arena_printf(call->arena, "%s/opc/v2/%s",
                                                call->pool->provider->metadata_endpoint,
                                                IDENTITY_FILES[identity->count]),
                                   .direct = true};
    words_add(call->arena, &request.headers, "Authorization: Bearer Oracle");
    provider_call_send(call, request, fetch_identity, call);
}

void oci_sign_in(struct provider_call *call)
{
    call->state = ARENA_NEW(call->arena, struct identity);
    if (call->pool->provider->metadata_endpoint[0])
        fetch_identity(call, NULL);
    else
        provider_call_signed_in(call);
}
