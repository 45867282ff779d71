#include "core/core.h"

#include "base/hash.h"
#include "core/admission.h"
#include "core/change.h"
#include "core/cloud.h"
#include "core/decode.h"
#include "core/duties.h"
#include "core/finals.h"
#include "core/health.h"
#include "core/holds.h"
#include "core/identity.h"
#include "core/inventory.h"
#include "core/juror.h"
#include "core/lead.h"
#include "core/learn.h"
#include "core/offers.h"
#include "core/outbox.h"
#include "core/peers.h"
#include "core/polling.h"
#include "core/reconcile.h"
#include "core/reports.h"
#include "core/requests.h"
#include "core/upkeep.h"
#include "core/usage.h"

/* Timers and reviews in one step. The rest waits for the next, so that nothing blocks the loop. */
#define WORK_PER_STEP 256

static const struct route {
    handler_fn *handle;
    bool needs_id;
} ROUTES[] = {
    [MESSAGE__BODY_PING] = {peers_on_ping, false},
    [MESSAGE__BODY_PONG] = {peers_on_pong, false},
    [MESSAGE__BODY_INQUIRY] = {offers_on_inquiry, false},
    [MESSAGE__BODY_OFFER] = {round_on_answer, false},
    [MESSAGE__BODY_WITHDRAW] = {offers_on_withdraw, false},
    [MESSAGE__BODY_FREED] = {duties_on_freed, false},
    [MESSAGE__BODY_HOLD] = {holds_on_hold, false},
    [MESSAGE__BODY_HELD] = {round_on_answer, false},
    [MESSAGE__BODY_PREPARE] = {juror_on_prepare, true},
    [MESSAGE__BODY_PROMISE] = {lead_on_promise, true},
    [MESSAGE__BODY_WRITE] = {juror_on_write, true},
    [MESSAGE__BODY_ACCEPTED] = {lead_on_accepted, true},
    [MESSAGE__BODY_REJECTED] = {lead_on_rejected, true},
    [MESSAGE__BODY_CHOSEN] = {learn_on_chosen, true},
    [MESSAGE__BODY_LEARNED] = {learn_on_learned, true},
    [MESSAGE__BODY_FINAL] = {learn_on_final, true},
    [MESSAGE__BODY_ASK] = {juror_on_ask, true},
    [MESSAGE__BODY_QUERY] = {juror_on_query, true},
    [MESSAGE__BODY_REPORT] = {round_on_answer, true},
    [MESSAGE__BODY_AWAIT] = {holds_on_await, true},
    [MESSAGE__BODY_APPLIED] = {round_on_answer, true},
    [MESSAGE__BODY_TROUBLE] = {duties_on_trouble, true},
    [MESSAGE__BODY_FORWARD] = {change_on_forward, true},
    [MESSAGE__BODY_LOCAL] = {reports_on_local, false},
    [MESSAGE__BODY_REPLY] = {round_on_answer, false},
};

static void configure(struct core *core, const struct core_config *config)
{
    struct arena *arena = arena_create();
    struct member *members = ARENA_ARRAY(arena, struct member, config->member_count);
    for (size_t i = 0; i < config->member_count; i++)
        members[i] = (struct member){arena_strdup(arena, config->members[i].name),
                                     config->members[i].retired};
    core->config = *config;
    core->config.members = members;
    core->config.partition = arena_strdup(arena, config->partition);
    core->config.gateway = pb_copy(arena, config->gateway);
    core->config.policy = config->policy ? pb_copy(arena, config->policy) : PB_NEW(arena, policy);
    arena_destroy(core->config_arena);
    core->config_arena = arena;
    peers_configure(core);
    cloud_configure(core);
    health_configure(core);
}

struct core *core_create(const struct core_config *config, uint64_t seed)
{
    struct core *core = must_alloc(sizeof *core);
    core->arena = arena_create();
    core->unsaved.arena = arena_create();
    core->scheduler.arena = arena_create();
    core->upkeep.arena = arena_create();
    core->machine = machine_create();
    core->calendar = calendar_create();
    core->random = seed;
    core->last_ticket = random_next(&core->random) >> 16;
    identity__init(&core->identity);
    configure(core, config);
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    for (struct task *task; (task = LIST_FIRST(struct task, &core->tasks, link));)
        task_end(task);
    offers_withdraw(core, NULL);
    while (core->entries)
        learn_discard_entry(core, core->entries, false);
    cloud_destroy(core);
    health_destroy(core);
    usage_destroy(core);
    admission_destroy(core);
    polling_destroy(core);
    inventory_destroy(core);
    outbox_discard(core, true);
    finals_destroy(core);
    decode_release(core);
    peers_destroy(core);
    struct heap *heaps[] = {&core->timers, &core->entry_timers, &core->entry_alarms, &core->turns};
    for (size_t i = 0; i < COUNT_OF(heaps); i++)
        heap_release(heaps[i]);
    calendar_destroy(core->calendar);
    machine_destroy(core->machine);
    arena_destroy(core->unsaved.arena);
    arena_destroy(core->upkeep.arena);
    arena_destroy(core->config_arena);
    arena_destroy(core->arena);
    free(core);
}

static void dispatch(struct core *core, struct peer *from, const Message *message)
{
    const struct route *route =
        (size_t)message->body_case < COUNT_OF(ROUTES) ? &ROUTES[message->body_case] : NULL;
    if (route && route->handle && (message->id[0] ? id_parse(message->id, NULL) : !route->needs_id))
        route->handle(core, from, message);
}

static void receive(struct core *core, const struct event *event)
{
    struct peer *from = peers_find(core, event->name);
    const Envelope *envelope =
        from && from != core->self ? PB_UNPACK(core->arena, envelope, event->bytes) : NULL;
    if (envelope && peers_on_envelope(core, from, envelope))
        PB_EACH (Message, message, envelope, messages)
            dispatch(core, from, message);
}

static void start(struct core *core)
{
    identity_start(core);
    polling_refresh(core);
    for (struct entry *entry = core->entries; entry; entry = entry->hh.next)
        reconcile_after_restart(core, entry);
    review_all(core);
    upkeep_soon(core);
}

static void handle(struct core *core, const struct event *event)
{
    switch (event->kind) {
    case EVENT_START:
        start(core);
        break;
    case EVENT_TICK:
        break;
    case EVENT_HANGUP:
        peers_on_hangup(core, peers_find(core, event->name));
        break;
    case EVENT_ENVELOPE:
        receive(core, event);
        break;
    case EVENT_REQUEST:
        requests_start(core, event->ticket, event->request);
        break;
    case EVENT_SYNCED:
        outbox_on_synced(core);
        break;
    case EVENT_STORE_FAILED:
        outbox_on_store_failed(core, event->text);
        break;
    case EVENT_INVENTORY:
        polling_on_result(core, event->inventory, event->text);
        break;
    case EVENT_NATIVE_OP_DONE:
        reconcile_on_step_done(core, event); break; case EVENT_NODE_OP_DONE: upkeep_on_step_done(core, event);
        break;
    case EVENT_NOTIFIED:
        duties_on_notified(core, event);
        break;
    case EVENT_EXPANDED:
        duties_on_expanded(core, event);
        break;
    case EVENT_CONFIGURED:
        configure(core, event->config);
        polling_refresh(core);
        review_all(core);
        upkeep_soon(core);
        break;
    case EVENT_CLOUD:
        cloud_on_answer(core, event->cloud);
        break;
    case EVENT_PROBED:
        health_on_probed(core, event->probe, event->text);
        break;
    case EVENT_ADMISSION:
        admission_on_answer(core, event);
        break;
    }
}

static void work_off(struct core *core)
{
    size_t delivered = 0;
    for (int work = 0;; work++) {
        while (delivered < core->loopback_count)
            dispatch(core, core->self, core->loopback[delivered++]);
        if (work == WORK_PER_STEP)
            break;
        struct heap_node *due = heap_take(&core->timers, core->now_ms);
        if (due)
            CONTAINER_OF(due, struct timer, node)
                ->fire(core, CONTAINER_OF(due, struct timer, node));
        else if (!review_next(core))
            break;
    }
    core->loopback = NULL;
    core->loopback_count = 0;
}

struct effects core_step(struct core *core, const struct event *event)
{
    INVARIANT(event->now_ms >= core->now_ms && event->now_ms > 0);
    arena_reset(core->arena);
    core->step++;
    core->now_ms = event->now_ms;
    core->wall_ms = event->wall_ms;
    core->now = event->wall_ms / 1000;
    handle(core, event);
    work_off(core);
    return outbox_flush(core);
}

int64_t core_wake_at(const struct core *core)
{
    const struct heap_node *timer = heap_first(&core->timers);
    const struct outbox *outbox = &core->outbox;
    int64_t at = MIN(timer ? timer->key : NEVER, review_wake_at(core));
    return outbox->flush_at && outbox->synced == outbox->cut ? MIN(at, outbox->flush_at) : at;
}

const uint64_t *core_paths(const struct core *core)
{
    return core->paths;
}
