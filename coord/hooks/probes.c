#include "hooks/probes.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/invariant.h"
#include "process/accounts.h"
#include "process/process.h"
#include "view/json.h"

#define RUNNING_MAX 32
#define OUTPUT_MAX 4096

struct probes {
    uv_loop_t *loop;
    struct http *http;
    struct runner *checks,
        *steps; /* apart, so that a reservation's start does not wait for checks */
};

struct visit {
    struct probes *probes;
    struct arena *arena;
    Probe *probe;
    HealthAction *action;
    const char *partition;
    int64_t timeout_ms;
    probes_done_fn *done;
    void *context;
    uv_work_t work;
    uv_timer_t timer;
    char *socket;
    bool socket_is_missing;
    int64_t uid;
    uint64_t deadline_ms;
    const HttpRequest *request;
    json_object *answer; /* to the request before it */
    const char *failure;
};

struct probes *probes_create(uv_loop_t *loop, struct http *http)
{
    struct probes *probes = must_alloc(sizeof *probes);
    *probes = (struct probes){loop, http, runner_create(loop, RUNNING_MAX),
                              runner_create(loop, RUNNING_MAX)};
    return probes;
}

void probes_stop(struct probes *probes)
{
    runner_kill(probes->checks);
    runner_kill(probes->steps);
}

static void on_closed(uv_handle_t *timer)
{
    struct visit *visit = CONTAINER_OF(timer, struct visit, timer);
    visit->done(visit->context, visit->probe, visit->failure);
    json_object_put(visit->answer);
    arena_destroy(visit->arena);
}

static void finish(struct visit *visit, const char *failure)
{
    visit->failure = failure ? arena_strdup(visit->arena, failure) : NULL;
    uv_close((uv_handle_t *)&visit->timer, on_closed);
}

/* NULL if the name is no placeholder. */
static const char *look_up(const struct visit *visit, const char *name)
{
    const char *const known[][2] = {{"node", visit->probe->node},
                                    {"partition", visit->partition},
                                    {"reservation", visit->probe->reservation},
                                    {"user", visit->probe->user},
                                    {"uid", arena_printf(visit->arena, "%" PRId64, visit->uid)}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(name, known[i][0]))
            return known[i][1];
    if (!text_starts(name, "answer."))
        return NULL;
    return json_get_text(visit->answer, name + strlen("answer."));
}

static char *within_json(struct arena *arena, const char *text)
{
    json_object *string = json_object_new_string(text);
    const char *quoted = json_object_to_json_string(string);
    char *inner = arena_strndup(arena, quoted + 1, strlen(quoted) - 2);
    json_object_put(string);
    return inner;
}

/* Replaces {node} and the like. */
static char *fill_in(const struct visit *visit, const char *text,
                     char *(*escape)(struct arena *, const char *))
{
    struct text result = {.arena = visit->arena};
    while (*text) {
        size_t length = *text == '{' ? strcspn(text + 1, "{}") : 0;
        const char *value = length && text[length + 1] == '}'
                                ? look_up(visit, arena_strndup(visit->arena, text + 1, length))
                                : NULL;
        if (value)
            text_add(&result, escape(visit->arena, value));
        else
            text_append(&result, text, 1);
        text += value ? length + 2 : 1;
    }
    return text_string(&result);
}

static void on_ended(void *context, const struct ending *ending)
{
    finish(context, ending->succeeded ? NULL : ending->summary);
}

static void run_command(struct visit *visit)
{
    static const char *const names[] = {"NODE",        "node",        "PARTITION", "partition",
                                        "RESERVATION", "reservation", "USER",      "user"};
    struct command command = {.timeout_ms = visit->timeout_ms, .output_limit = OUTPUT_MAX};
    PB_EACH (char, word, visit->action, command)
        words_add(visit->arena, &command.argv, fill_in(visit, word, arena_strdup));
    for (size_t i = 0; i < COUNT_OF(names); i += 2)
        words_add(visit->arena, &command.settings,
                  arena_printf(visit->arena, "RESV_%s=%s", names[i], look_up(visit, names[i + 1])));
    runner_run(visit->probe->action ? visit->probes->steps : visit->probes->checks, &command,
               on_ended, visit);
}

static void send_request(uv_timer_t *timer);

static size_t index_of(const uint32_t *statuses, size_t count, long status)
{
    size_t at = 0;
    while (at < count && statuses[at] != status)
        at++;
    return at;
}

/* What the answer says is wrong; NULL if nothing. */
static const char *complaint_in(const struct visit *visit, const char *field)
{
    static char *const nothing[] = {"null", "[]", "{}", "\"\"", "false", "0"};
    if (!json_object_is_type(visit->answer, json_type_object))
        return "its answer is no JSON object";
    const char *text = json_object_to_json_string_ext(json_object_object_get(visit->answer, field),
                                                      JSON_C_TO_STRING_PLAIN);
    return words_have(nothing, COUNT_OF(nothing), text)
               ? NULL
               : arena_printf(visit->arena, "%s: %s", field, text);
}

static void on_response(void *context, const struct http_response *response)
{
    struct visit *visit = context;
    const HttpRequest *request = visit->request;
    long status = response->status;
    if (index_of(request->repeat_on, request->n_repeat_on, status) < request->n_repeat_on) {
        uv_timer_start(&visit->timer, send_request, request->every_ms, 0);
        return;
    }
    json_object_put(visit->answer);
    visit->answer = json_tokener_parse(response->body);
    size_t branch = index_of(request->on_status, request->n_on_status, status);
    uint32_t next = branch < request->n_on_status ? request->on_request[branch] : request->then;
    const char *failure = NULL;
    if (!status)
        failure = response->timed_out ? "timed out" : response->failure;
    else if (branch < request->n_on_status)
        failure = NULL;
    else if (status / 100 != 2 &&
             index_of(request->accept, request->n_accept, status) == request->n_accept)
        failure = arena_printf(visit->arena, "%s %s answered %ld", request->method, request->path,
                               status);
    else if (request->empty[0])
        failure = complaint_in(visit, request->empty);
    if (failure || !next) {
        finish(visit, failure);
        return;
    }
    visit->request = visit->action->requests[next - 1];
    send_request(&visit->timer);
}

static void send_request(uv_timer_t *timer)
{
    struct visit *visit = CONTAINER_OF(timer, struct visit, timer);
    struct arena *arena = visit->arena;
    const HttpRequest *asked = visit->request;
    struct http_request request = {
        .method = asked->method,
        .url = arena_printf(arena, "http://localhost%s", fill_in(visit, asked->path, http_escape)),
        .unix_socket = visit->socket,
        .timeout_ms = (int64_t)(visit->deadline_ms - uv_now(visit->probes->loop))};
    if (asked->body[0]) {
        /* A user's id is a number. */
        request.body =
            fill_in(visit, text_replace(arena, asked->body, "\"{uid}\"", "{uid}"), within_json);
        words_add(arena, &request.headers, "Content-Type: application/json");
    }
    if (request.timeout_ms > 0)
        http_send(visit->probes->http, &request, on_response, visit);
    else
        finish(visit, "timed out");
}

static void prepare(uv_work_t *work)
{
    struct visit *visit = CONTAINER_OF(work, struct visit, work);
    visit->uid = visit->probe->user[0] ? accounts_user_id(visit->arena, visit->probe->user) : -1;
    visit->socket = fill_in(visit, visit->action->socket, arena_strdup);
    visit->socket_is_missing = visit->action->optional && access(visit->socket, F_OK) != 0;
}

static void begin(uv_work_t *work, int status)
{
    (void)status;
    struct visit *visit = CONTAINER_OF(work, struct visit, work);
    visit->deadline_ms = uv_now(visit->probes->loop) + (uint64_t)visit->timeout_ms;
    visit->request = visit->action->n_requests ? visit->action->requests[0] : NULL;
    if (visit->action->n_command)
        run_command(visit);
    else if (visit->request && !visit->socket_is_missing)
        send_request(&visit->timer);
    else
        finish(visit, NULL);
}

void probes_run(struct probes *probes, const struct config *config, Bytes probe,
                probes_done_fn *done, void *context)
{
    struct arena *arena = arena_create();
    struct visit *visit = ARENA_NEW(arena, struct visit);
    /* A check that a reload has just taken away has nothing to do, and passes. */
    *visit = (struct visit){probes,
                            arena,
                            PB_UNPACK(arena, probe, probe),
                            PB_NEW(arena, health_action),
                            arena_strdup(arena, config->core.partition),
                            0,
                            done,
                            context,
                            .uid = -1};
    PB_EACH (HealthCheck, check, config->core.policy, checks) {
        const HealthAction *actions[] = {check->check, check->prepare, check->cleanup};
        if (text_equal(check->name, visit->probe->check)) {
            visit->action = pb_copy(arena, actions[visit->probe->action]);
            visit->timeout_ms = (int64_t)check->timeout_ms;
        }
    }
    uv_timer_init(probes->loop, &visit->timer);
    uv_queue_work(probes->loop, &visit->work, prepare, begin);
}
