#include <stdlib.h>
#include <time.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/limits.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "cloud/ec2.h"
#include "cloud/profile.h"
#include "view/json.h"

#define CONTAINER_ENDPOINT "http://169.254.170.2"
#define RENEW_EARLY_SECONDS (15 * MINUTE)

struct metadata {
    struct words headers;
};

static char *read_if_there(struct arena *arena, const char *path)
{
    struct error error;
    return files_read_text(arena, profile_path(arena, path), CONFIG_BYTES_MAX, &error);
}

bool ec2_read_credentials(struct session *session, const Provider *provider, struct error *error)
{
    struct arena *arena = session->arena;
    const char *profile = profile_choose(provider->profile, "AWS_PROFILE", "default");
    const char *keys_file = profile_choose(provider->credentials_file,
                                           "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    const char *section =
        text_equal(profile, "default") ? profile : arena_printf(arena, "profile %s", profile);
    /* What the pool names comes before the variables, and those before the usual files. */
    bool by_variables = !provider->profile[0] && !provider->credentials_file[0] &&
                        profile_choose("", "AWS_ACCESS_KEY_ID", "")[0];
    session->region = profile_choose(provider->region, "AWS_REGION",
                                     profile_choose("", "AWS_DEFAULT_REGION", ""));
    if (by_variables) {
        session->key_id = getenv("AWS_ACCESS_KEY_ID");
        session->secret = profile_choose("", "AWS_SECRET_ACCESS_KEY", "");
        session->token = profile_choose("", "AWS_SESSION_TOKEN", "");
    }
    for (int i = 0; i < 2 && !(session->key_id && session->key_id[0] && session->region[0]); i++) {
        const char *text = read_if_there(arena,
                                         i ? profile_choose("", "AWS_CONFIG_FILE", "~/.aws/config")
                                           : keys_file),
                   *in = i ? section : profile;
        session->region =
            session->region[0] ? session->region : ini_value(arena, text, in, "region");
        if (session->key_id && session->key_id[0])
            continue;
        session->key_id = ini_value(arena, text, in, "aws_access_key_id");
        session->secret = ini_value(arena, text, in, "aws_secret_access_key");
        session->token = ini_value(arena, text, in, "aws_session_token");
    }
    if (!session->region[0])
        return error_set(error, "there is no region; give the provider \"region\"");
    if (session->key_id[0] ? !session->secret[0] : !provider->metadata_endpoint[0])
        return error_set(
            error,
            "there are no AWS credentials: put them in %s under [%s], set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or allow \"instance_credentials\"",
            keys_file, profile);
    return true;
}

static bool has_answered(struct provider_call *call, const struct http_response *response)
{
    if (response->status != 200)
        provider_call_end(
            call, CLOUD_ANSWER__OUTCOME__THROTTLED, "cannot get the instance's credentials: %s",
            response->status ? arena_printf(call->arena, "status %ld", response->status)
                             : response->failure);
    return response->status == 200;
}

static void on_credentials(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    struct session *session = call->session;
    if (!has_answered(call, response))
        return;
    static const char *const names[] = {"AccessKeyId", "SecretAccessKey", "Token", "Expiration"};
    char *expiration,
        **places[] = {&session->key_id, &session->secret, &session->token, &expiration};
    json_object *json = json_read(call->arena, response->body);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        *places[i] = arena_strdup(session->arena, json_get_text(json, names[i]));
    int64_t now = time(NULL), end;
    if (moment_parse(expiration, now, moment_local_zone(), &end, &call->error))
        session->expires_at =
            MIN(session->expires_at, MAX(end - RENEW_EARLY_SECONDS, MIN(end, now + MINUTE)));
    if (session->key_id[0] && session->secret[0])
        ec2_read_image(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED,
                          "the instance's endpoint gave no credentials");
}

static void ask_metadata(struct provider_call *call, const char *method, const char *path,
                         http_done_fn *done)
{
    provider_call_send(
        call,
        (struct http_request){method,
                              arena_printf(call->arena, "%s/latest/%s",
                                           call->pool->provider->metadata_endpoint, path),
                              method[0] == 'P' ? "" : NULL,
                              ((struct metadata *)call->state)->headers, .direct = true},
        done);
}

static void on_role(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    const char *role = arena_strndup(call->arena, response->body, strcspn(response->body, "\r\n"));
    if (has_answered(call, response))
        ask_metadata(call, "GET",
                     arena_printf(call->arena, "meta-data/iam/security-credentials/%s",
                                  http_escape(call->arena, role)),
                     on_credentials);
}

static void on_token(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    ((struct metadata *)call->state)->headers.items[0] =
        arena_printf(call->arena, "X-aws-ec2-metadata-token: %.*s",
                     (int)strcspn(response->body, "\r\n"), response->body);
    if (has_answered(call, response))
        ask_metadata(call, "GET", "meta-data/iam/security-credentials/", on_role);
}

void ec2_sign_in(struct provider_call *call)
{
    struct arena *arena = call->arena;
    const char *relative = profile_choose("", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ""),
               *password = profile_choose("", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "");
    const char *container = relative[0]
                                ? arena_printf(arena, CONTAINER_ENDPOINT "%s", relative)
                                : profile_choose("", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "");
    struct metadata *metadata = call->state = ARENA_NEW(arena, struct metadata);
    if (call->session->key_id[0]) {
        ec2_read_image(call);
    } else if (container[0]) {
        if (password[0])
            words_add(arena, &metadata->headers,
                      arena_printf(arena, "Authorization: %s", password));
        provider_call_send(
            call, (struct http_request){"GET", container, NULL, metadata->headers, .direct = true},
            on_credentials);
    } else {
        words_add(arena, &metadata->headers, "X-aws-ec2-metadata-token-ttl-seconds: 300");
        ask_metadata(call, "PUT", "api/token", on_token);
    }
}
