/* The handling of decoded messages: a core gets any sequence of envelopes and requests. What it
 * stores must load again. */
#include "base/error.h"
#include "core/core.h"
#include "fuzz.h"
#include "patch/patch.h"
#include "plan/record.h"
#include "tape.h"

#define WALL_MS INT64_C(1800000000000)
#define STEPS_MAX 3000
#define USER "eve"
#define NODES_MAX 4

/* The tickets of requests. */
enum {
    AS_OPERATOR,
    USER_READS,
    USER_WRITES
};

struct harness {
    struct arena *arena;
    struct core *core;

    struct core_config config;
    int64_t now_ms;
    struct event *due;
    size_t due_count, done;
    Batch *identity, *last_batch;
    uint64_t ticket; /* of the last question that it sent */
    Stamp *ballot, *written;
};

static void note_sent(struct harness *harness, Bytes bytes)
{
    const Envelope *envelope = PB_UNPACK(harness->arena, envelope, bytes);
    INVARIANT(envelope != NULL);
    PB_EACH (Message, message, envelope, messages) {
        harness->ticket = message->ticket >> 32 ? message->ticket : harness->ticket;
        if (message->body_case == MESSAGE__BODY_PREPARE)
            harness->ballot = message->prepare->ballot;
        if (message->body_case == MESSAGE__BODY_WRITE)
            harness->written = ((Record *)PB_UNPACK(harness->arena, record, message->write))->stamp;
    }
}

/* Whatever the ordinary user has been given is theirs, and within what they may have. Peers may
 * make up any record, so this holds only without them. */
static void check_answer(const struct harness *harness, const struct effect *effect)
{
    const Reply *reply = PB_UNPACK(harness->arena, reply, effect->bytes);
    INVARIANT(reply != NULL);
    if (effect->ticket != USER_WRITES || harness->config.member_count > 1 || !reply->n_records)
        return;
    const Record *record = PB_UNPACK(harness->arena, record, reply->records[0]);
    INVARIANT(text_equal(record->creator, USER) && record->spec->kind < KIND__MAINTENANCE);
    bool by_operator = false;
    PB_EACH (HistoryEntry, line, record, history)
        by_operator |= line->user[0] && !text_equal(line->user, USER);
    PB_EACH (Slot, slot, record, slots)
        INVARIANT(by_operator || slot_node_count(slot) <= NODES_MAX);
}

static void answer(struct harness *harness, const struct effect *effect)
{
    struct arena *arena = harness->arena;
    struct event event = {.name = arena_strdup(arena, effect->name ? effect->name : ""),
                          .text = "no",
                          .ticket = effect->ticket};
    if (effect->kind == EFFECT_SEND)
        note_sent(harness, effect->bytes);
    if (effect->kind == EFFECT_ANSWER)
        check_answer(harness, effect);
    if (effect->kind == EFFECT_STORE) {
        harness->last_batch = PB_UNPACK(arena, batch, effect->bytes);
        harness->identity = harness->identity ? harness->identity : harness->last_batch;
        event.kind = EVENT_SYNCED;
    } else if (effect->kind == EFFECT_POLL) {
        Inventory *inventory = PB_NEW(arena, inventory);
        PB_ADD(arena, inventory, groups, PB_NEW(arena, node_group));
        inventory->groups[0]->nodes = "alpha-[01-08]";
        event.kind = EVENT_INVENTORY;
        event.inventory = inventory;
    } else if (effect->kind == EFFECT_NATIVE_OP || effect->kind == EFFECT_NOTIFY) {
        event.kind = effect->kind == EFFECT_NATIVE_OP ? EVENT_NATIVE_OP_DONE : EVENT_NOTIFIED;
    } else if (effect->kind == EFFECT_ADMISSION) {
        event.kind = EVENT_ADMISSION;
        event.admission = PB_NEW(arena, admission);
    } else if (effect->kind == EFFECT_PATCH) {
        const PatchCall *call = PB_UNPACK(arena, patch_call, effect->bytes);
        Failure *failure = PB_NEW(arena, failure);
        event.kind = EVENT_PATCHED;
        event.failure = failure;
        event.alter =
            patch_apply(arena, call->patch, call->current, call->now, call->horizon, failure);
    } else if (effect->kind == EFFECT_EXPAND_RULE) {
        event.kind = EVENT_RULE_EXPANDED;
    } else {
        INVARIANT(effect->kind != EFFECT_RELOAD || effect->ticket == AS_OPERATOR);
        return;
    }
    ARENA_PUSH(arena, harness->due, harness->due_count, event);
}

static void step(struct harness *harness, struct event first)
{
    ARENA_PUSH(harness->arena, harness->due, harness->due_count, first);
    while (harness->done < MIN(harness->due_count, STEPS_MAX)) {
        struct event event = harness->due[harness->done++];
        event.now_ms = ++harness->now_ms;
        event.wall_ms = WALL_MS + harness->now_ms;
        struct effects effects = core_step(harness->core, &event);
        for (size_t i = 0; i < effects.count; i++)
            answer(harness, &effects.items[i]);
    }
}

/* As the daemon does, it believes nothing of the caller. */
static void send_request(struct harness *harness, Request *request, bool is_operator)
{
    bool writes =
        request->body_case <= REQUEST__BODY_DELETE || request->body_case == REQUEST__BODY_PATCH;
    request->caller = PB_NEW(harness->arena, caller);
    request->caller->user = is_operator ? "ana" : USER;
    request->caller->is_operator = is_operator;
    step(harness, (struct event){EVENT_REQUEST,
                                 .ticket = is_operator ? AS_OPERATOR
                                           : writes    ? USER_WRITES
                                                       : USER_READS,
                                 .request = request});
}

/* Chance would never hit on a ticket or a ballot, so answers are given the ones that are awaited.
 */
static Bytes aim(struct harness *harness, Bytes bytes)
{
    Envelope *envelope = PB_UNPACK(harness->arena, envelope, bytes);
    if (!envelope)
        return bytes;
    PB_EACH (Message, message, envelope, messages) {
        Message__BodyCase body = message->body_case;
        bool is_answer = body == MESSAGE__BODY_OFFER || body == MESSAGE__BODY_HELD ||
                         body == MESSAGE__BODY_REPORT || body == MESSAGE__BODY_APPLIED ||
                         body == MESSAGE__BODY_REPLY;
        message->ticket = is_answer ? harness->ticket : message->ticket & UINT32_MAX;
        if (body == MESSAGE__BODY_PROMISE && harness->ballot)
            message->promise->ballot = harness->ballot;
        if (body == MESSAGE__BODY_ACCEPTED && harness->written)
            message->accepted = harness->written;
    }
    return pb_pack(harness->arena, envelope);
}

static void load_again(const struct harness *harness)
{
    struct core *core = core_create(&harness->config, 1);
    struct error error;
    const Batch__Item *identity = harness->identity->items[0];
    INVARIANT(core_load(core, identity->key, identity->value, &error));
    PB_EACH (Batch__Item, item, harness->last_batch, items)
        INVARIANT(item->remove || core_load(core, item->key, item->value, &error));
    core_destroy(core);
}

static void play(const uint8_t *data, size_t size, size_t member_count)
{
    static const struct member members[] = {{"alpha", false}, {"beta", false}, {"gamma", false}};
    struct harness harness = {.arena = arena_create()};
    harness.config = (struct core_config){"alpha",
                                          members,
                                          member_count,
                                          3,
                                          .calendar_only = size % 2,
                                          .has_hooks = true,
                                          .history = 5,
                                          .horizon = 10,
                                          .poll_ms = 5000,
                                          .audit_ms = 5000,
                                          .self_service = {true, NODES_MAX, 20, 100000, 100000},
                                          .gateway = PB_NEW(harness.arena, gateway)};
    harness.core = core_create(&harness.config, 1);
    step(&harness, (struct event){.kind = EVENT_START});
    Bytes rest = {size, (uint8_t *)data}, item;
    for (unsigned source; tape_next(&rest, &source, &item);) {
        Request *request =
            source % SOURCE_COUNT == SOURCE_CLIENT ? PB_UNPACK(harness.arena, request, item) : NULL;
        harness.now_ms += source / SOURCE_COUNT * INT64_C(100);
        if (request)
            send_request(&harness, request,
                         member_count > 1 ? request->caller->is_operator : item.len % 4 == 0);
        else
            step(&harness,
                 (struct event){EVENT_ENVELOPE, .name = source % SOURCE_COUNT ? "gamma" : "beta",
                                .bytes = aim(&harness, item)});
    }
    for (int i = 0; i < 4; i++) {
        harness.now_ms += 30 << 3 * i;
        step(&harness, (struct event){.kind = EVENT_TICK});
    }
    load_again(&harness);
    core_destroy(harness.core);
    arena_destroy(harness.arena);
}

/* Alone, the peer takes most requests for an ordinary user's. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play(data, size, 3);
    play(data, size, 1);
    return 0;
}
