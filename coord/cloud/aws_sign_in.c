#include <time.h>

#include "base/limits.h"
#include "base/quantity.h"
#include "cloud/aws_keys.h"
#include "cloud/aws_query.h"
#include "view/json.h"

#define RENEW_EARLY_SECONDS (15 * MINUTE)
#define ROLES_PATH "meta-data/iam/security-credentials/"

struct sign_in {
    void (*then)(struct provider_call *call);
    size_t roles_left;
    struct words headers; /* for the metadata service */
};

struct keys {
    const char *id, *secret, *token, *expiration;
};

void aws_set_keys(struct session *session, const char *key_id, const char *secret,
                  const char *token)
{
    session->key_id = text_escape(session->arena, key_id, "");
    session->secret = arena_strdup(session->arena, secret);
    session->token = text_escape(session->arena, token, "");
    words_add(session->arena, &session->secrets, session->secret);
    words_add(session->arena, &session->secrets, session->token);
}

static void assume_next_role(struct provider_call *call);

static void take_keys(struct provider_call *call, const char *source, struct keys keys)
{
    struct session *session = call->session;
    int64_t now = time(NULL), end = aws_read_time(call->arena, keys.expiration);
    aws_set_keys(session, keys.id, keys.secret, keys.token);
    if (end)
        session->expires_at =
            MIN(session->expires_at, MAX(end - RENEW_EARLY_SECONDS, MIN(end, now + MINUTE)));
    if (session->key_id[0] && session->secret[0])
        assume_next_role(call);
    else
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "%s gave no credentials", source);
}

static void take_json(struct provider_call *call, const char *source, const char *text,
                      const char *token_key)
{
    json_object *json = json_read(call->arena, text);
    take_keys(call, source,
              (struct keys){json_get_text(json, "AccessKeyId"),
                            json_get_text(json, "SecretAccessKey"), json_get_text(json, token_key),
                            json_get_text(json, "Expiration")});
}

static void on_assumed(struct provider_call *call, const struct element *root)
{
    const struct element *keys = xml_find(
        root, xml_find(root, "AssumeRoleResult") ? "AssumeRoleResult/Credentials"
                                                 : "AssumeRoleWithWebIdentityResult/Credentials");
    if (root)
        take_keys(call, "STS",
                  (struct keys){xml_text(keys, "AccessKeyId"), xml_text(keys, "SecretAccessKey"),
                                xml_text(keys, "SessionToken"), xml_text(keys, "Expiration")});
    else
        provider_call_fail(call);
}

static void assume_next_role(struct provider_call *call)
{
    struct sign_in *sign_in = call->state;
    struct session *session = call->session;
    if (!sign_in->roles_left) {
        sign_in->then(call);
        return;
    }
    const struct aws_role *role = &session->chain->roles[--sign_in->roles_left];
    struct aws_form form =
        aws_form_new(call, session->key_id[0] ? "AssumeRole" : "AssumeRoleWithWebIdentity");
    aws_put(&form, role->arn, "RoleArn");
    aws_put(&form, role->session_name, "RoleSessionName");
    aws_put(&form, role->external_id, "ExternalId");
    aws_put(&form, role->duration, "DurationSeconds");
    aws_put(&form, session->key_id[0] ? "" : session->chain->token, "WebIdentityToken");
    session->identity =
        arena_printf(session->arena, "the role %s, with %s", role->arn, session->identity);
    aws_send_to_sts(call, session->chain->sts_endpoint, &form, on_assumed);
}

/* Its output may have keys even if it fails, so that is never quoted. */
static void on_process_done(void *context, const struct process_result *result)
{
    struct provider_call *call = context;
    if (!result->succeeded)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "the credential_process failed: %s",
                          result->errors[0] || !result->exited
                              ? result->summary
                              : arena_printf(call->arena, "exit status %d", result->status));
    else if (json_object_get_int(json_get(json_read(call->arena, result->output), "Version")) != 1)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED,
                          "the credential_process must print JSON with \"Version\": 1");
    else
        take_json(call, "the credential_process", result->output, "SessionToken");
}

static void on_credentials(void *context, const struct http_response *response)
{
    if (provider_call_has_metadata(context, response))
        take_json(context, "the instance's endpoint", response->body, "Token");
}

static void ask(struct provider_call *call, const char *method, const char *url, http_done_fn *done)
{
    provider_call_send(call,
                       (struct http_request){method, url, method[0] == 'P' ? "" : NULL,
                                             ((struct sign_in *)call->state)->headers,
                                             .direct = true},
                       done, call);
}

static char *metadata_url(struct provider_call *call, const char *path, const char *name)
{
    return arena_printf(call->arena, "%s/latest/%s%s", call->pool->provider->metadata_endpoint,
                        path, http_escape(call->arena, name));
}

static char *first_line(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strcspn(text, "\r\n"));
}

static void on_role(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    if (provider_call_has_metadata(call, response))
        ask(call, "GET", metadata_url(call, ROLES_PATH, first_line(call->arena, response->body)),
            on_credentials);
}

static void on_token(void *context, const struct http_response *response)
{
    struct provider_call *call = context;
    ((struct sign_in *)call->state)->headers.items[0] = arena_printf(
        call->arena, "X-aws-ec2-metadata-token: %s", first_line(call->arena, response->body));
    if (provider_call_has_metadata(call, response))
        ask(call, "GET", metadata_url(call, ROLES_PATH, ""), on_role);
}

void aws_sign_in(struct provider_call *call, void (*then)(struct provider_call *call))
{
    struct arena *arena = call->arena;
    const struct aws_chain *chain = call->session->chain;
    struct sign_in *sign_in = call->state = ARENA_NEW(arena, struct sign_in);
    *sign_in = (struct sign_in){then, chain->role_count};
    if (chain->source == AWS_SOURCE_PROCESS) {
        runner_run(call->commands,
                   &(struct command){chain->process,
                                     .timeout_ms = (int64_t)call->pool->call_timeout_ms,
                                     .output_limit = CONFIG_BYTES_MAX},
                   on_process_done, call);
    } else if (chain->source == AWS_SOURCE_CONTAINER) {
        if (chain->token[0])
            words_add(arena, &sign_in->headers,
                      arena_printf(arena, "Authorization: %s", first_line(arena, chain->token)));
        ask(call, "GET", chain->url, on_credentials);
    } else if (chain->source == AWS_SOURCE_INSTANCE) {
        words_add(arena, &sign_in->headers, "X-aws-ec2-metadata-token-ttl-seconds: 300");
        ask(call, "PUT", metadata_url(call, "api/token", ""), on_token);
    } else {
        assume_next_role(call);
    }
}
