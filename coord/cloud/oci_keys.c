#include <ctype.h>
#include <time.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/limits.h"
#include "cloud/crypto.h"
#include "cloud/oci.h"
#include "cloud/profile.h"
#include "view/json.h"

static const char *const IDENTITY_FILES[] = {"identity/cert.pem", "identity/intermediate.pem",
                                             "identity/key.pem"};

struct identity {
    char *files[COUNT_OF(IDENTITY_FILES)];
    size_t count;
};

void oci_sign(struct arena *arena, struct http_request *request, const char *key_id, void *key,
              int64_t now)
{
    const char *host = strstr(request->url, "://") + 3, *path = strchr(host, '/');
    char date[64], *method = arena_strdup(arena, request->method);
    struct tm fields;
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&(time_t){now}, &fields));
    for (char *at = method; *at; at++)
        *at = (char)tolower(*at);
    struct words lines = {0}, names = {0};
    words_add(arena, &lines, arena_printf(arena, "date: %s", date));
    words_add(arena, &lines, arena_printf(arena, "(request-target): %s %s", method, path));
    words_add(arena, &lines, arena_printf(arena, "host: %.*s", (int)(path - host), host));
    if (request->body) {
        words_add(arena, &lines, arena_printf(arena, "content-length: %zu", strlen(request->body)));
        words_add(arena, &lines, "content-type: application/json");
        words_add(arena, &lines,
                  arena_printf(arena, "x-content-sha256: %s",
                               crypto_sha256_base64(arena, request->body)));
    }
    for (size_t i = 0; i < lines.count; i++) {
        words_add(arena, &names,
                  arena_strndup(arena, lines.items[i], strcspn(lines.items[i], ":")));
        if (lines.items[i][0] != '(')
            words_add(arena, &request->headers, lines.items[i]);
    }
    words_add(
        arena, &request->headers,
        arena_printf(
            arena,
            "Authorization: Signature "
            "version=\"1\",headers=\"%s\",keyId=\"%s\",algorithm=\"rsa-sha256\",signature=\"%s\"",
            text_join(arena, names.items, names.count, " "), key_id,
            crypto_sign(arena, key, text_join(arena, lines.items, lines.count, "\n"))));
}

/* A variable comes before the profile, and that before [DEFAULT]. */
static char *setting(struct arena *arena, const char *text, const char *profile, const char *key,
                     const char *variable)
{
    return profile_choose("", variable,
                          profile_choose(ini_value(arena, text, profile, key), NULL,
                                         ini_value(arena, text, "DEFAULT", key)));
}

bool oci_read_credentials(struct session *session, const Provider *provider, struct error *error)
{
    struct arena *arena = session->arena;
    session->region = profile_choose(provider->region, "OCI_CLI_REGION", "");
    if (provider->metadata_endpoint[0]) {
        session->signing_key = crypto_new_key(arena, &session->key_id);
        return session->region[0] ||
               error_set(error, "there is no region; give the provider \"region\"");
    }
    const char *file =
        profile_path(arena, profile_choose(provider->credentials_file, "OCI_CLI_CONFIG_FILE",
                                           profile_choose("", "OCI_CONFIG_FILE", "~/.oci/config")));
    const char *profile = profile_choose(provider->profile, "OCI_CLI_PROFILE", "DEFAULT");
    const char *text = files_read_text(arena, file, CONFIG_BYTES_MAX, error);
    const char *tenancy = setting(arena, text, profile, "tenancy", "OCI_CLI_TENANCY"),
               *user = setting(arena, text, profile, "user", "OCI_CLI_USER");
    const char *fingerprint = setting(arena, text, profile, "fingerprint", "OCI_CLI_FINGERPRINT"),
               *key_file = setting(arena, text, profile, "key_file", "OCI_CLI_KEY_FILE");
    session->region =
        profile_choose(session->region, NULL, setting(arena, text, profile, "region", NULL));
    if (!tenancy[0] || !user[0] || !fingerprint[0] || !key_file[0] || !session->region[0])
        return error_set(error,
                         "there are no Oracle credentials: %s needs user, tenancy, fingerprint, "
                         "key_file and region under [%s]; or allow \"instance_credentials\"",
                         file, profile);
    const char *pem = files_read_text(
        arena, files_beside(arena, file, profile_path(arena, key_file)), CONFIG_BYTES_MAX, error);
    session->key_id = arena_printf(arena, "%s/%s/%s", tenancy, user, fingerprint);
    session->signing_key =
        pem ? crypto_read_key(arena, pem,
                              setting(arena, text, profile, "pass_phrase", "OCI_CLI_PASSPHRASE"))
            : NULL;
    return session->signing_key ||
           (pem &&
            error_set(error, "%s is no private key in PEM, or its pass_phrase is wrong", key_file));
}

static bool has_answered(struct provider_call *call, const struct http_response *response)
{
    if (response->status != 200)
        provider_call_end(call,
                          response->status / 100 == 4 && response->status != 429
                              ? CLOUD_ANSWER__OUTCOME__REFUSED
                              : CLOUD_ANSWER__OUTCOME__THROTTLED,
                          "cannot get the instance's credentials: %s",
                          response->status
                              ? arena_printf(call->arena, "status %ld", response->status)
                              : response->failure);
    return response->status == 200;
}

static void on_token(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct session *session = call->session;
    if (!has_answered(call, response))
        return;
    json_object *json = json_read(call->arena, response->body);
    session->token = text_escape(session->arena, json_get_text(json, "token"), "");
    session->key_id = arena_printf(session->arena, "ST$%s", session->token);
    provider_call_signed_in(call);
}

static void federate(struct provider_call *call, const struct identity *identity)
{
    struct arena *arena = call->arena;
    const Provider *provider = call->pool->provider;
    struct certificate leaf, intermediate;
    void *key = crypto_read_key(arena, identity->files[2], NULL);
    const char *tenancy = key && crypto_read_certificate(arena, identity->files[0], &leaf) &&
                                  crypto_read_certificate(arena, identity->files[1], &intermediate)
                              ? strstr(leaf.subject, "=opc-tenant:")
                              : NULL;
    if (!tenancy) {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED,
                          "the instance's certificate or key cannot be read");
        return;
    }
    tenancy += strlen("=opc-tenant:");
    json_object *json = json_object_new_object();
    json_put_text(json, "certificate", leaf.base64);
    json_put_text(json, "publicKey", call->session->key_id);
    json_put(json, "intermediateCertificates", render_texts(&intermediate.base64, 1));
    json_put_text(json, "fingerprintAlgorithm", "SHA256");
    const char *endpoint = profile_choose(
        provider->auth_endpoint, NULL,
        arena_printf(arena, "https://auth.%s.oraclecloud.com", call->session->region));
    struct http_request request = {"POST", arena_printf(arena, "%s/v1/x509", endpoint),
                                   .body = json_finish(arena, json, false)};
    oci_sign(arena, &request,
             arena_printf(arena, "%.*s/fed-x509-sha256/%s", (int)strcspn(tenancy, "/+"), tenancy,
                          leaf.fingerprint),
             key, time(NULL));
    provider_call_send(call, request, on_token);
}

static void fetch_identity(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct identity *identity = call->state;
    if (response && !has_answered(call, response))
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
    provider_call_send(call, request, fetch_identity);
}

void oci_sign_in(struct provider_call *call)
{
    call->state = ARENA_NEW(call->arena, struct identity);
    if (call->pool->provider->metadata_endpoint[0])
        fetch_identity(call, NULL);
    else
        provider_call_signed_in(call);
}
