#include "web/message.h"

#include <strings.h>

#include "base/invariant.h"
#include "patch/failure.h"
#include "view/outcome.h"

const char *request_header(const struct web_request *request, const char *name)
{
    struct words found = {0};
    for (size_t i = 0; i < request->headers.names.count; i++)
        if (strcasecmp(request->headers.names.items[i], name) == 0)
            words_add(request->arena, &found,
                      text_trim(request->arena, request->headers.values.items[i]));
    return found.count ? text_join(request->arena, found.items, found.count, ", ") : NULL;
}

bool request_only_reads(const struct web_request *request)
{
    return text_equal(request->method, "GET") || text_equal(request->method, "HEAD");
}

void answer_add_header(struct arena *arena, struct answer *answer, const char *name,
                       const char *value)
{
    words_add(arena, &answer->headers.names, name);
    words_add(arena, &answer->headers.values, value);
}

struct answer answer_json(struct arena *arena, unsigned status, json_object *json)
{
    return (struct answer){status, TYPE_JSON, json_finish(arena, json, true)};
}

/* The codes whose status is not the usual one for a failure of their kind. */
static const struct code {
    const char *name;
    unsigned status;
    const char *field;
} CODES[] = {
    {"not_allowed", 403},
    {"not_admitted", 403},
    {"not_found", 404},
    {"too_large", 413},
    {"too_many", 429},
    {"unknown_partition", 400, "partitions"},
    {"unknown_host", 400, "hosts"},
    {"ambiguous_host", 400, "hosts"},
    {"key_reused", 400, "key"},
};

static struct code find_code(const Failure *failure)
{
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (text_equal(CODES[i].name, failure->code))
            return CODES[i];
    return (struct code){failure->code, failure->status == FAILURE__STATUS__BAD_INPUT ? 400
                                        : failure->status == FAILURE__STATUS__REFUSED ? 409
                                                                                      : 503};
}

struct answer answer_failure(struct arena *arena, const Reply *reply, const char *field)
{
    struct code code = find_code(reply->failure);
    json_object *json = render_failure(arena, reply);
    field = field && field[0] ? field : code.field;
    if (field)
        json_put_text(json_get(json, "error"), "field", text_shorten(arena, field, 100));
    return answer_json(arena, code.status, json);
}

struct answer answer_error(struct arena *arena, unsigned status, const char *code,
                           const char *message)
{
    Reply *reply = PB_NEW(arena, reply);
    failure_refuse(arena, reply->failure, code, "%s", message);
    return answer_json(arena, status, render_failure(arena, reply));
}

struct answer answer_bad_input(struct arena *arena, const char *field, const char *message)
{
    Reply *reply = PB_NEW(arena, reply);
    failure_bad_input(arena, reply->failure, "%s", message);
    return answer_failure(arena, reply, field);
}
