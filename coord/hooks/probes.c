#include "hooks/probes.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/invariant.h"
#include "process/accounts.h"
#include "process/blocking.h"
#include "process/process.h"
#include "view/json.h"

#define RUNNING_MAX 32
#define OUTPUT_MAX 4096

struct probes {
    uv_loop_t *loop;
    struct http *http;
    struct runner *checks,
        *actions; /* apart, so that a reservation's start does not wait for checks */
};

struct probe_run {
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
    runner_kill(probes->actions);
}

static void on_closed(uv_handle_t *timer)
{
    struct probe_run *run = CONTAINER_OF(timer, struct probe_run, timer);
    run->done(run->context, run->probe, run->failure);
    json_object_put(run->answer);
    arena_destroy(run->arena);
}

static void finish(struct probe_run *run, const char *failure)
{
    run->failure = failure ? arena_strdup(run->arena, failure) : NULL;
    uv_close((uv_handle_t *)&run->timer, on_closed);
}

/* NULL if the name is no placeholder. */
static const char *placeholder_value(const struct probe_run *run, const char *name)
{
    const char *const known[][2] = {{"node", run->probe->node},
                                    {"partition", run->partition},
                                    {"reservation", run->probe->reservation},
                                    {"user", run->probe->user},
                                    {"uid", arena_printf(run->arena, "%" PRId64, run->uid)}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(name, known[i][0]))
            return known[i][1];
    if (!text_starts(name, "answer."))
        return NULL;
    return json_get_text(run->answer, name + strlen("answer."));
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
static char *fill_in(const struct probe_run *run, const char *text,
                     char *(*escape)(struct arena *, const char *))
{
    struct text result = {.arena = run->arena};
    while (*text) {
        size_t length = *text == '{' ? strcspn(text + 1, "{}") : 0;
        const char *value =
            length && text[length + 1] == '}'
                ? placeholder_value(run, arena_strndup(run->arena, text + 1, length))
                : NULL;
        if (value)
            text_add(&result, escape(run->arena, value));
        else
            text_append(&result, text, 1);
        text += value ? length + 2 : 1;
    }
    return text_string(&result);
}

static void on_ended(void *context, const struct process_result *result)
{
    finish(context, result->succeeded ? NULL : result->summary);
}

static void run_command(struct probe_run *run)
{
    static const char *const names[] = {"NODE",        "node",        "PARTITION", "partition",
                                        "RESERVATION", "reservation", "USER",      "user"};
    struct command command = {.timeout_ms = run->timeout_ms, .output_limit = OUTPUT_MAX};
    PB_EACH (char, word, run->action, command)
        words_add(run->arena, &command.argv, fill_in(run, word, arena_strdup));
    for (size_t i = 0; i < COUNT_OF(names); i += 2)
        words_add(
            run->arena, &command.settings,
            arena_printf(run->arena, "RESV_%s=%s", names[i], placeholder_value(run, names[i + 1])));
    runner_run(run->probe->action ? run->probes->actions : run->probes->checks, &command, on_ended,
               run);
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
static const char *fault_in(const struct probe_run *run, const char *field)
{
    static char *const nothing[] = {"null", "[]", "{}", "\"\"", "false", "0"};
    if (!json_object_is_type(run->answer, json_type_object))
        return "its answer is no JSON object";
    const char *text = json_object_to_json_string_ext(json_object_object_get(run->answer, field),
                                                      JSON_C_TO_STRING_PLAIN);
    return words_have(nothing, COUNT_OF(nothing), text)
               ? NULL
               : arena_printf(run->arena, "%s: %s", field, text);
}

static void on_response(void *context, const struct http_response *response)
{
    struct probe_run *run = context;
    const HttpRequest *request = run->request;
    long status = response->status;
    if (index_of(request->repeat_on, request->n_repeat_on, status) < request->n_repeat_on) {
        uv_timer_start(&run->timer, send_request, request->every_ms, 0);
        return;
    }
    json_object_put(run->answer);
    run->answer = json_tokener_parse(response->body);
    size_t branch = index_of(request->on_status, request->n_on_status, status);
    uint32_t next = branch < request->n_on_status ? request->on_request[branch] : request->then;
    const char *failure = NULL;
    if (!status)
        failure = response->timed_out ? "timed out" : response->failure;
    else if (branch < request->n_on_status)
        failure = NULL;
    else if (status / 100 != 2 &&
             index_of(request->accept, request->n_accept, status) == request->n_accept)
        failure =
            arena_printf(run->arena, "%s %s answered %ld", request->method, request->path, status);
    else if (request->empty[0])
        failure = fault_in(run, request->empty);
    if (failure || !next) {
        finish(run, failure);
        return;
    }
    run->request = run->action->requests[next - 1];
    send_request(&run->timer);
}

static void send_request(uv_timer_t *timer)
{
    struct probe_run *run = CONTAINER_OF(timer, struct probe_run, timer);
    struct arena *arena = run->arena;
    const HttpRequest *asked = run->request;
    struct http_request request = {
        .method = asked->method,
        .url = arena_printf(arena, "http://localhost%s", fill_in(run, asked->path, http_escape)),
        .unix_socket = run->socket,
        .timeout_ms = (int64_t)(run->deadline_ms - uv_now(run->probes->loop))};
    if (asked->body[0]) {
        /* A user's id is a number. */
        request.body =
            fill_in(run, text_replace(arena, asked->body, "\"{uid}\"", "{uid}"), within_json);
        words_add(arena, &request.headers, "Content-Type: application/json");
    }
    if (request.timeout_ms > 0)
        http_send(run->probes->http, &request, on_response, run);
    else
        finish(run, "timed out");
}

static void prepare(uv_work_t *work)
{
    struct probe_run *run = CONTAINER_OF(work, struct probe_run, work);
    run->uid = run->probe->user[0] ? accounts_user_id(run->arena, run->probe->user) : -1;
    run->socket = fill_in(run, run->action->socket, arena_strdup);
    run->socket_is_missing = run->action->optional && access(run->socket, F_OK) != 0;
}

static void begin(uv_work_t *work, int status)
{
    (void)status;
    struct probe_run *run = CONTAINER_OF(work, struct probe_run, work);
    run->deadline_ms = uv_now(run->probes->loop) + (uint64_t)run->timeout_ms;
    run->request = run->action->n_requests ? run->action->requests[0] : NULL;
    if (run->action->n_command)
        run_command(run);
    else if (run->request && !run->socket_is_missing)
        send_request(&run->timer);
    else
        finish(run, NULL);
}

void probes_run(struct probes *probes, const struct config *config, Bytes probe,
                probes_done_fn *done, void *context)
{
    struct arena *arena = arena_create();
    struct probe_run *run = ARENA_NEW(arena, struct probe_run);
    /* A check that a reload has just taken away has nothing to do, and passes. */
    *run = (struct probe_run){probes,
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
        if (text_equal(check->name, run->probe->check)) {
            run->action = pb_copy(arena, actions[run->probe->action]);
            run->timeout_ms = (int64_t)check->timeout_ms;
        }
    }
    uv_timer_init(probes->loop, &run->timer);
    blocking_queue(probes->loop, BLOCKING_CHECKS, &run->work, prepare, begin);
}
