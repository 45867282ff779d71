#include "config/checks.h"

#include "base/hostlist.h"
#include "base/limits.h"
#include "config/policy.h"
#include "plan/selector.h"

#define REQUEST_KEYS "method path body accept repeat_on every empty then on"
#define STATUS_MAX 599

static void read_statuses(struct value list, uint32_t **statuses, size_t *count)
{
    for (size_t i = 0, length = value_length(list); i < length; i++)
        ARENA_PUSH(list.document->arena, *statuses, *count,
                   value_number(value_item(list, i), 0, 100, STATUS_MAX));
}

/* Returns its place in the action's list. The recursion is bounded by the document's depth. */
static uint32_t read_request(struct value item, HealthAction *action)
{
    struct arena *arena = item.document->arena;
    struct value body = value_at(item, "body"), on = value_at(item, "on");
    if (!value_is_object(item, action->n_requests ? REQUEST_KEYS : REQUEST_KEYS " socket optional"))
        return 0;
    HttpRequest *request = PB_NEW(arena, http_request);
    PB_ADD(arena, action, requests, request);
    uint32_t place = (uint32_t)action->n_requests;
    request->method = value_text(value_at(item, "method"), body.json ? "POST" : "GET");
    if (value_at(item, "method").json)
        value_choice(value_at(item, "method"), "GET POST PUT PATCH DELETE");
    request->path = value_text(value_at(item, "path"), "/");
    if (request->path[0] != '/')
        value_fail(value_at(item, "path"), "it must start with '/'");
    request->body = body.json ? arena_strdup(arena, json_object_to_json_string_ext(
                                                        body.json, JSON_C_TO_STRING_NOSLASHESCAPE))
                              : "";
    read_statuses(value_at(item, "accept"), &request->accept, &request->n_accept);
    read_statuses(value_at(item, "repeat_on"), &request->repeat_on, &request->n_repeat_on);
    request->every_ms = (uint64_t)value_milliseconds(value_at(item, "every"), 1000);
    request->empty = value_text(value_at(item, "empty"), "");
    request->then = read_request(value_at(item, "then"), action);
    struct words statuses = value_keys(on);
    for (size_t i = 0; i < statuses.count; i++) {
        uint64_t status = 0;
        if (!text_to_number(statuses.items[i], STATUS_MAX, &status))
            value_fail(value_at(on, statuses.items[i]),
                       "the key must be an HTTP status, such as \"400\"");
        PB_ADD(arena, request, on_status, (uint32_t)status);
        PB_ADD(arena, request, on_request, read_request(value_at(on, statuses.items[i]), action));
    }
    return place;
}

/* From the keys "command" and "http" of `holder`. Returns whether it has either. */
static bool read_action(struct value holder, HealthAction *action)
{
    struct value command = value_at(holder, "command"), http = value_at(holder, "http");
    if (command.json && http.json)
        value_fail(http, "give \"command\" or \"http\", not both");
    if (command.json)
        PB_SET_WORDS(action, command, value_command(command));
    if (read_request(http, action)) {
        action->socket = value_path(value_at(http, "socket"), NULL);
        action->optional = value_flag(value_at(http, "optional"));
    }
    return command.json || http.json;
}

static bool read_optional_action(struct value value, HealthAction *action)
{
    if (json_object_is_type(value.json, json_type_array))
        PB_SET_WORDS(action, command, value_command(value));
    else if (value_is_object(value, "command http") && !read_action(value, action))
        value_fail(value, "give \"command\" or \"http\"");
    return value.json != NULL;
}

static uint32_t read_percent(struct value value)
{
    char *text =
        value.json ? arena_strdup(value.document->arena, json_object_get_string(value.json)) : NULL;
    char *sign = text ? strchr(text, '%') : NULL;
    uint64_t percent = 25;
    if (sign && !sign[1])
        *sign = '\0';
    if (text && (!sign || !text_to_number(text_trim(value.document->arena, text), 100, &percent)))
        value_fail(value, "write a share of the partition from \"0%%\" to \"100%%\"");
    return (uint32_t)percent;
}

void checks_read(Policy *policy, struct value list)
{
    struct arena *arena = list.document->arena;
    struct words names = {0};
    for (size_t i = 0, count = value_length(list); i < count && !list.document->failed; i++) {
        struct value item = value_item(list, i);
        struct words nodes = {0};
        struct error error = {"there are no names; leave the key out for all nodes"};
        HealthCheck *check = PB_NEW(arena, health_check);
        value_is_object(item,
                        "name nodes command http prepare cleanup interval timeout max_drained");
        check->name = policy_read_name(item, &names);
        check->nodes = value_text(value_at(item, "nodes"), "");
        if (value_at(item, "nodes").json &&
            (!hostlist_expand(arena, check->nodes, &nodes, &error) || !nodes.count))
            value_fail(value_at(item, "nodes"), "%s", error.text);
        check->interval_ms = (uint64_t)value_milliseconds(value_at(item, "interval"), 60000);
        check->timeout_ms = (uint64_t)value_milliseconds(value_at(item, "timeout"), 30000);
        check->max_percent = read_percent(value_at(item, "max_drained"));
        check->has_check = read_action(item, check->check);
        check->has_prepare = read_optional_action(value_at(item, "prepare"), check->prepare);
        check->has_cleanup = read_optional_action(value_at(item, "cleanup"), check->cleanup);
        if (!check->has_check && !check->has_prepare && !check->has_cleanup)
            value_fail(item,
                       "it does nothing; give \"command\", \"http\", \"prepare\" or \"cleanup\"");
        PB_ADD(arena, policy, checks, check);
    }
}

void checks_read_actions(Policy *policy, struct value actions)
{
    struct arena *arena = actions.document->arena;
    struct words names = value_keys(actions);
    for (size_t i = 0; i < names.count; i++) {
        struct value item = value_at(actions, names.items[i]), command = value_at(item, "command");
        struct error error;
        NodeAction *action = PB_NEW(arena, node_action);
        action->name = names.items[i];
        if (!label_check(action->name, action->name, &error))
            value_fail(
                item, "name it with 1 to 63 letters and digits, with '-', '_' or '.' between them");
        if (value_is_object(item, "command timeout") && command.json)
            PB_SET_WORDS(action, command, value_command(command));
        else
            value_fail(item, "give its \"command\"");
        action->timeout_ms =
            (uint64_t)value_milliseconds(value_at(item, "timeout"), ACTION_TIMEOUT_MS_DEFAULT);
        PB_ADD(arena, policy, actions, action);
    }
}
