#include "daemon/shell.h"

#include <time.h>

#include "base/invariant.h"
#include "daemon/calendar_work.h"
#include "daemon/tokens.h"
#include "plan/record.h"

/* Once a turn of the loop has taken this much CPU time, its other events start no further work. */
#define TURN_US 15000

/* An effect that is answered later. */
struct pending_effect {
    struct shell *shell;
    struct arena *arena;
    char *id;
    uint64_t ticket;
    uv_timer_t timer;
};

static struct pending_effect *new_pending(struct shell *shell, const char *id, uint64_t ticket)
{
    struct arena *arena = arena_create();
    struct pending_effect *pending = ARENA_NEW(arena, struct pending_effect);
    *pending = (struct pending_effect){
        .shell = shell, .arena = arena, .id = arena_strdup(arena, id), .ticket = ticket};
    return pending;
}

static void report(struct pending_effect *pending, struct event event)
{
    event.name = pending->id;
    event.ticket = pending->ticket;
    shell_step(pending->shell, event);
    arena_destroy(pending->arena);
}

static void on_polled(void *context, const Inventory *inventory, const char *why)
{
    shell_step(context, (struct event){EVENT_INVENTORY, .inventory = inventory, .text = why});
}

static void on_job_history(void *context, const JobHistory *history, const char *why)
{
    report(context, (struct event){EVENT_JOB_HISTORY, .job_history = history, .text = why});
}

static void on_native_op_done(void *context, enum outcome outcome, const char *why)
{
    report(context, (struct event){EVENT_NATIVE_OP_DONE, .outcome = outcome, .text = why});
}

static void on_node_op_done(void *context, enum outcome outcome, const char *why)
{
    report(context, (struct event){EVENT_NODE_OP_DONE, .outcome = outcome, .text = why});
}

static void on_admission(void *context, const Admission *admission)
{
    report(context, (struct event){EVENT_ADMISSION, .admission = admission});
}

static void on_notified(void *context, const char *refusal)
{
    (void)refusal;
    report(context, (struct event){.kind = EVENT_NOTIFIED});
}

static void on_admitted(void *context, const char *refusal)
{
    report(context, (struct event){EVENT_ADMITTED, .text = refusal});
}

/* For a callback that steps the core, which must not happen in the middle of a step. */
static void defer(struct pending_effect *pending, uv_close_cb callback)
{
    uv_timer_init(pending->shell->loop, &pending->timer);
    uv_close((uv_handle_t *)&pending->timer, callback);
}

static void on_unreadable_admit_call(uv_handle_t *timer)
{
    on_admitted(CONTAINER_OF(timer, struct pending_effect, timer),
                "the request is too large for it, or has a time after the year 3000");
}

static void on_reload_due(uv_handle_t *timer)
{
    struct pending_effect *pending = CONTAINER_OF(timer, struct pending_effect, timer);
    struct shell *shell = pending->shell;
    struct error error;
    if (shell->reload(shell, &error))
        clients_answer(shell->clients, pending->ticket, (Bytes){0});
    else
        clients_fail(shell->clients, pending->ticket, FAILURE__STATUS__BAD_INPUT, "bad_config",
                     error.text);
    arena_destroy(pending->arena);
}

static void on_cloud_answer(void *context, const CloudAnswer *answer)
{
    shell_step(context, (struct event){EVENT_CLOUD, .cloud = answer});
}

static void on_probed(void *context, const Probe *probe, const char *failure)
{
    shell_step(context, (struct event){EVENT_PROBED, .probe = probe, .text = failure});
}

static void run_probe(struct shell *shell, Bytes bytes)
{
    struct arena *arena = arena_create();
    const Probe *probe = PB_UNPACK(arena, probe, bytes);
    if (probe->action == PROBE__ACTION__UPDATE)
        actions_run(shell->actions, shell->config, probe, on_probed, shell);
    else
        probes_run(shell->probes, shell->config, bytes, on_probed, shell);
    arena_destroy(arena);
}

static void begin_pending(struct shell *shell, const struct effect *effect)
{
    struct pending_effect *pending = new_pending(shell, effect->name, effect->ticket);
    if (effect->kind == EFFECT_NATIVE_OP) {
        shell->driver->native_op(shell->driver, PB_UNPACK(pending->arena, native_op, effect->bytes),
                                 on_native_op_done, pending);
    } else if (effect->kind == EFFECT_NODE_OP) {
        shell->driver->node_op(shell->driver, PB_UNPACK(pending->arena, node_op, effect->bytes),
                               on_node_op_done, pending);
    } else if (effect->kind == EFFECT_ADMISSION) {
        shell->driver->admit(shell->driver, PB_UNPACK(pending->arena, access, effect->bytes),
                             effect->name, on_admission, pending);
    } else if (effect->kind == EFFECT_JOB_HISTORY) {
        shell->driver->job_history(shell->driver,
                                   PB_UNPACK(pending->arena, job_history, effect->bytes),
                                   on_job_history, pending);
    } else if (effect->kind == EFFECT_NOTIFY) {
        hooks_notify(shell->hooks, shell->config, record_unpack(pending->arena, effect->bytes),
                     on_notified, pending);
    } else if (effect->kind == EFFECT_ADMIT) {
        const AdmitCall *call = PB_UNPACK(pending->arena, admit_call, effect->bytes);
        if (call)
            hooks_admit(shell->hooks, shell->config, call, on_admitted, pending);
        else
            defer(pending, on_unreadable_admit_call);
    } else {
        defer(pending, on_reload_due);
    }
}

static void carry_out(struct shell *shell, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_STORE:
        writer_write(shell->writer, effect->bytes);
        break;
    case EFFECT_SEND:
        net_send(shell->net, effect->name, effect->bytes);
        break;
    case EFFECT_RECONNECT:
        net_reconnect(shell->net, effect->name);
        break;
    case EFFECT_ANSWER:
        clients_answer(shell->clients, effect->ticket, effect->bytes);
        break;
    case EFFECT_TOKEN:
        tokens_answer(shell, effect);
        break;
    case EFFECT_POLL:
        shell->driver->poll(shell->driver, effect->bytes, effect->poll_scope, on_polled, shell);
        break;
    case EFFECT_CLOUD:
        providers_call(shell->providers, shell->config, effect->bytes, on_cloud_answer, shell);
        break;
    case EFFECT_PROBE:
        run_probe(shell, effect->bytes);
        break;
    case EFFECT_HOSTS:
        hosts_file_update(shell->hosts_file, shell->config, effect->name);
        break;
    case EFFECT_LOG:
        log_line((enum log_level)effect->ticket, "%s", effect->name);
        break;
    case EFFECT_NATIVE_OP:
    case EFFECT_NODE_OP:
    case EFFECT_ADMISSION:
    case EFFECT_JOB_HISTORY:
    case EFFECT_NOTIFY:
    case EFFECT_ADMIT:
    case EFFECT_RELOAD:
        begin_pending(shell, effect);
        break;
    case EFFECT_EXPAND:
    case EFFECT_EXPAND_RULE:
    case EFFECT_PATCH:
        calendar_work_start(shell, effect);
        break;
    }
}

static uint64_t cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

static bool is_turn_spent(const struct shell *shell)
{
    return cpu_us() - shell->turn_began_us > TURN_US;
}

/* A tick may leave one turn to others, but never two in a row. */
static void on_backlog(uv_idle_t *idle)
{
    struct shell *shell = CONTAINER_OF(idle, struct shell, backlog);
    shell->has_skipped_tick = !shell->has_skipped_tick && is_turn_spent(shell);
    if (!shell->has_skipped_tick)
        shell_step(shell, (struct event){.kind = EVENT_TICK});
}

static void on_timer(uv_timer_t *timer)
{
    struct shell *shell = CONTAINER_OF(timer, struct shell, timer);
    uv_idle_start(&shell->backlog, on_backlog);
    on_backlog(&shell->backlog);
}

void shell_step(struct shell *shell, struct event event)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uv_update_time(shell->loop);
    event.now_ms = (int64_t)uv_now(shell->loop) + 1;
    event.wall_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000;
    event.figures = (struct shell_figures){shell->longest_stall_us, log_dropped_count(),
                                           shell->token_key_digest, shell->config_error.text};
    event.is_hurried = event.kind != EVENT_TICK && is_turn_spent(shell);
    struct effects effects = core_step(shell->core, &event);
    for (size_t i = 0; i < effects.count; i++)
        carry_out(shell, &effects.items[i]);

    /* A timer that is always due would starve the sockets. An idle handle runs once per loop
     * iteration. */
    int64_t wake_at = core_wake_at(shell->core);
    uv_timer_stop(&shell->timer);
    uv_idle_stop(&shell->backlog);
    if (wake_at <= event.now_ms)
        uv_idle_start(&shell->backlog, on_backlog);
    else if (wake_at != NEVER)
        uv_timer_start(&shell->timer, on_timer, (uint64_t)(wake_at - event.now_ms), 0);
}

static void on_turn_ended(uv_check_t *check)
{
    struct shell *shell = CONTAINER_OF(check, struct shell, turn);
    uint64_t began_us = shell->turn_began_us;
    shell->turn_began_us = cpu_us();
    shell->longest_stall_us = MAX(shell->longest_stall_us, shell->turn_began_us - began_us);
}

void shell_start(struct shell *shell)
{
    uv_timer_init(shell->loop, &shell->timer);
    uv_idle_init(shell->loop, &shell->backlog);
    uv_check_init(shell->loop, &shell->turn);
    uv_check_start(&shell->turn, on_turn_ended);
    shell_step(shell, (struct event){.kind = EVENT_START});
    shell->turn_began_us = cpu_us();
}

void shell_on_message(void *context, const char *from, Bytes message)
{
    shell_step(context, (struct event){message.len ? EVENT_ENVELOPE : EVENT_HANGUP, .name = from,
                                       .bytes = message});
}

void shell_on_written(void *context, const char *failure)
{
    shell_step(context,
               (struct event){failure ? EVENT_STORE_FAILED : EVENT_SYNCED, .text = failure});
}

void shell_on_request(void *context, uint64_t ticket, const Request *request)
{
    shell_step(context, (struct event){EVENT_REQUEST, .ticket = ticket, .request = request});
}
