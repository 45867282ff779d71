#include "cloud/aws_query.h"

#include <inttypes.h>
#include <time.h>

#include "base/moment.h"
#include "config/pools.h"

struct exchange {
    struct provider_call *call;
    const char *action;
    aws_answered_fn *then;
};

struct service {
    const char *name, *version, *endpoint;
};

/* By how an error's code begins. */
static const struct meaning {
    const char *code;
    CloudAnswer__Outcome outcome;
} MEANINGS[] = {
    {"RequestLimitExceeded", CLOUD_ANSWER__OUTCOME__THROTTLED},
    {"Throttling", CLOUD_ANSWER__OUTCOME__THROTTLED},
    {"Insufficient", CLOUD_ANSWER__OUTCOME__NO_CAPACITY}, /* of instances, hosts, addresses */
    {"UnfulfillableCapacity", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"Unsupported", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"VcpuLimitExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"InstanceLimitExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"MaxSpotInstanceCountExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"SpotMaxPriceTooLow", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"ReservationCapacityExceeded", CLOUD_ANSWER__OUTCOME__NO_CAPACITY},
    {"Idempotent", CLOUD_ANSWER__OUTCOME__TOKEN_SPENT},
};

struct aws_form aws_form_new(struct provider_call *call, const char *action)
{
    return (struct aws_form){action, {.arena = call->arena}};
}

void aws_put(struct aws_form *form, const char *value, const char *key, ...)
{
    struct arena *arena = form->fields.arena;
    va_list arguments;
    va_start(arguments, key);
    const char *name = arena_vprintf(arena, key, arguments);
    va_end(arguments);
    if (value[0] && !provider_tag(form->given, name))
        text_addf(&form->fields, "&%s=%s", name, http_escape(arena, value));
}

void aws_put_number(struct aws_form *form, uint64_t value, const char *key)
{
    aws_put(form, arena_printf(form->fields.arena, "%" PRIu64, value), "%s", key);
}

void aws_put_owner_filters(struct aws_form *form, const Provider *provider)
{
    for (size_t i = 0; i < OWNER_TAGS; i++) {
        char *value = arena_strdup(form->fields.arena, provider->tags[i]);
        aws_put(form, arena_printf(form->fields.arena, "tag:%s", strsep(&value, "=")),
                "Filter.%zu.Name", i + 1);
        aws_put(form, value, "Filter.%zu.Value.1", i + 1);
    }
}

void aws_put_tags(struct aws_form *form, const char *prefix, struct words tags)
{
    for (size_t i = 0; i < tags.count; i++) {
        char *value = arena_strdup(form->fields.arena, tags.items[i]);
        aws_put(form, strsep(&value, "="), "%sTag.%zu.Key", prefix, i + 1);
        text_addf(&form->fields, "&%sTag.%zu.Value=%s", prefix, i + 1,
                  http_escape(form->fields.arena, value));
    }
}

/* The encoded part of a refusal differs at each call, and is too long to quote. */
static char *message_of(struct arena *arena, const struct element *error)
{
    char *message = arena_strdup(arena, xml_text(error, "Message")),
         *encoded = strstr(message, " Encoded authorization failure message");
    if (encoded)
        *encoded = '\0';
    return message;
}

static const struct element *read_answer(struct provider_call *call,
                                         const struct http_response *response, const char *action)
{
    const struct element *root = response->status ? xml_parse(call->arena, response->body) : NULL;
    const struct element *error =
        xml_find(root, xml_find(root, "Error") ? "Error" : "Errors/Error");
    const char *code = xml_text(error, "Code");
    if (text_equal(code, "DryRunOperation") ||
        (response->status == 200 && root &&
         text_equal(root->name, arena_printf(call->arena, "%sResponse", action))))
        return root;
    CloudAnswer *answer = call->answer;
    answer->outcome = provider_outcome_of(response);
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (text_starts(code, MEANINGS[i].code))
            answer->outcome = MEANINGS[i].outcome;
    answer->why =
        code[0]
            ? arena_printf(call->arena, "%s: %s: %s", action, code, message_of(call->arena, error))
        : response->status
            ? arena_printf(call->arena, "%s: status %ld, with an answer that cannot be read",
                           action, response->status)
            : arena_printf(call->arena, "%s: %s", action, response->failure);
    return NULL;
}

static void on_response(void *context, const struct http_response *response)
{
    const struct exchange *exchange = context;
    exchange->then(exchange->call, read_answer(exchange->call, response, exchange->action));
}

static void post(struct provider_call *call, struct service service, const struct aws_form *form,
                 aws_answered_fn *then)
{
    struct arena *arena = call->arena;
    const struct session *session = call->session;
    struct text body = {.arena = arena};
    text_addf(&body, "Action=%s&Version=%s%s", form->action, service.version,
              text_string(&form->fields));
    for (size_t i = 0; i < form->given.count; i++) {
        char *value = arena_strdup(arena, form->given.items[i]);
        const char *key = http_escape(arena, strsep(&value, "="));
        text_addf(&body, "&%s=%s", key, http_escape(arena, value));
    }
    struct http_request request = {
        "POST",
        arena_printf(arena, "%s%s", service.endpoint,
                     service.endpoint[strlen(service.endpoint) - 1] == '/' ? "" : "/"),
        body.bytes,
        .aws_scope = session->key_id[0]
                         ? arena_printf(arena, "aws:amz:%s:%s", session->region, service.name)
                         : NULL,
        .aws_key = session->key_id,
        .aws_secret = session->secret};
    words_add(arena, &request.headers,
              "Content-Type: application/x-www-form-urlencoded; charset=utf-8");
    if (session->token[0])
        words_add(arena, &request.headers,
                  arena_printf(arena, "X-Amz-Security-Token: %s", session->token));
    provider_call_send(
        call, request, on_response,
        arena_memdup(arena, &(struct exchange){call, form->action, then}, sizeof(struct exchange)));
}

void aws_send_to_ec2(struct provider_call *call, const struct aws_form *form, aws_answered_fn *then)
{
    post(call, (struct service){"ec2", "2016-11-15", call->session->endpoint}, form, then);
}

void aws_send_to_sts(struct provider_call *call, const char *endpoint, const struct aws_form *form,
                     aws_answered_fn *then)
{
    post(call, (struct service){"sts", "2011-06-15", endpoint}, form, then);
}

struct words aws_tags_of(struct arena *arena, const struct element *item)
{
    struct words tags = {0};
    XML_EACH (tag, item, "tagSet")
        words_add(arena, &tags,
                  arena_printf(arena, "%s=%s", xml_text(tag, "key"), xml_text(tag, "value")));
    return tags;
}

int64_t aws_read_time(struct arena *arena, const char *text)
{
    const char *fraction = strchrnul(text, '.'), *rest = fraction + strspn(fraction, ".0123456789");
    struct error error;
    int64_t moment = 0;
    return moment_parse(arena_printf(arena, "%.*s%s", (int)(fraction - text), text, rest),
                        time(NULL), moment_local_zone(), &moment, &error)
               ? moment
               : 0;
}
