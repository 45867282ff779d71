#include "runtime/outbox.h"

#include <stdlib.h>

#include "runtime/persist.h"
#include "runtime/state.h"

#define ENVELOPE_BYTES_FULL (1 << 20)

struct queued_effect {
    struct link link;
    uint64_t needs;
    struct effect effect;
    const struct peer *to;
    char storage[];
};

Message *message_new(struct core *core, const char *id, Message__BodyCase body)
{
    Message *message = PB_NEW(core->arena, message);
    message->id = arena_strdup(core->arena, id);
    message->body_case = body;
    return message;
}

Message *message_answer(struct core *core, const Message *question, Message__BodyCase body)
{
    Message *message = message_new(core, question->id, body);
    message->ticket = question->ticket;
    return message;
}

static void enqueue(struct link *list, uint64_t needs, struct effect effect, const struct peer *to)
{
    const char *name = effect.name ? effect.name : "";
    size_t name_size = strlen(name) + 1;
    struct queued_effect *queued =
        must_realloc(NULL, sizeof *queued + name_size + effect.bytes.len);
    *queued = (struct queued_effect){.needs = needs, .effect = effect, .to = to};
    queued->effect.name = memcpy(queued->storage, name, name_size);
    queued->effect.bytes.data = (uint8_t *)queued->storage + name_size;
    if (effect.bytes.len)
        memcpy(queued->effect.bytes.data, effect.bytes.data, effect.bytes.len);
    list_append(list, &queued->link);
}

static Bytes envelope_header(struct core *core, const struct peer *to)
{
    const struct peer_state *state = peer_state_of(to);
    Envelope header = ENVELOPE__INIT;
    header.protocol = PROTOCOL_VERSION;
    header.oldest_protocol = PROTOCOL_VERSION_OLDEST;
    header.incarnation = core->identity->incarnation;
    header.run = core->identity->run;
    header.has_hooks = core->config->has_hooks;
    header.is_private = core->config->is_private;
    struct progress synced = core->runtime->progress.synced;
    header.writes = synced.writes;
    header.branch = synced.branch > header.run ? synced.branch : 0;
    header.seen = progress_message(core->arena, state->seen);
    header.contains = state->asked.branch ? progress_message(core->arena, state->asked) : NULL;
    return pb_pack(core->arena, &header);
}

static void add_to_envelope(struct core *core, const struct peer *to, Bytes message)
{
    struct effects *ready = &core->runtime->outbox.ready;
    size_t *place = &peer_state_of(to)->envelope;
    const struct effect *open = *place && *place <= ready->count ? &ready->items[*place - 1] : NULL;
    if (!open || open->kind != EFFECT_SEND || !text_equal(open->name, to->name) ||
        open->bytes.len > ENVELOPE_BYTES_FULL) {
        outbox_add_now(core,
                       (struct effect){EFFECT_SEND, to->name, .bytes = envelope_header(core, to)});
        *place = ready->count;
    }
    Bytes *bytes = &ready->items[*place - 1].bytes;
    bytes->data = arena_reserve(core->arena, bytes->data, bytes->len, bytes->len + message.len);
    memcpy(bytes->data + bytes->len, message.data, message.len);
    bytes->len += message.len;
}

/* Concatenating packed envelopes merges them, so each message is packed as an envelope of its
 * own. */
static void post(struct core *core, struct link *list, uint64_t needs, const struct peer *to,
                 const Message *message)
{
    if (!to || to->retired)
        return;
    if (to == core->self) {
        ARENA_PUSH(core->arena, core->runtime->outbox.loopback,
                   core->runtime->outbox.loopback_count, pb_copy(core->arena, message));
        return;
    }
    Message *messages[] = {(Message *)message};
    Envelope envelope = ENVELOPE__INIT;
    envelope.messages = messages;
    envelope.n_messages = 1;
    Bytes bytes = pb_pack(core->arena, &envelope);
    core->runtime->outbox.messages += !message_is_heartbeat(message);
    if (message_is_heartbeat(message) && barrier_lets_heartbeats_pass(core))
        add_to_envelope(core, to, bytes);
    else
        enqueue(list, needs, (struct effect){EFFECT_SEND, .bytes = bytes}, to);
}

void outbox_send(struct core *core, const struct peer *to, const Message *message)
{
    post(core, &core->runtime->outbox.waiting, core->runtime->barrier.needed, to, message);
}

void outbox_send_empty(struct core *core, const struct peer *to, Message *message)
{
    message->ping = PB_NEW(core->arena, empty); /* all Empty bodies share this place */
    outbox_send(core, to, message);
}

void outbox_send_when_saved(struct core *core, const struct peer *to, const Message *message)
{
    const struct barrier *barrier = &core->runtime->barrier;
    post(core, &core->runtime->outbox.waiting_for_lazy, barrier->begun + (barrier->flush_at != 0),
         to, message);
}

void outbox_add(struct core *core, struct effect effect)
{
    enqueue(&core->runtime->outbox.waiting, core->runtime->barrier.needed, effect, NULL);
}

void outbox_add_now(struct core *core, struct effect effect)
{
    struct effects *ready = &core->runtime->outbox.ready;
    effect.name = arena_strdup(core->arena, effect.name ? effect.name : "");
    ARENA_PUSH(core->arena, ready->items, ready->count, effect);
}

void outbox_log(struct core *core, enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = arena_vprintf(core->arena, format, arguments);
    va_end(arguments);
    outbox_add_now(core, (struct effect){EFFECT_LOG, .name = line, .ticket = level});
}

void outbox_on_synced(struct core *core)
{
    INVARIANT(core->runtime->barrier.synced + 1 == core->runtime->barrier.begun);
    core->runtime->barrier.synced++;
    core->runtime->progress.synced = core->runtime->progress.begun;
    if (barrier_error(core)[0])
        outbox_log(core, LOG_LEVEL_INFO, "the store can be written again");
    barrier_error(core)[0] = '\0';
}

static void drop(struct queued_effect *queued)
{
    link_remove(&queued->link);
    free(queued);
}

void outbox_on_store_failed(struct core *core, const char *why,
                            void (*on_stuck)(struct core *core, uint64_t ticket))
{
    if (!barrier_error(core)[0])
        outbox_log(core, LOG_LEVEL_ERROR, "cannot write the store: %s; trying again", why);
    error_set(&core->runtime->barrier.error, "%s", why);
    LIST_EACH (struct queued_effect, queued, &core->runtime->outbox.waiting, link) {
        if (queued->effect.kind == EFFECT_ANSWER) {
            on_stuck(core, queued->effect.ticket);
            drop(queued);
        }
    }
}

uint64_t outbox_message_count(const struct core *core)
{
    return core->runtime->outbox.messages;
}

static void release(struct core *core, struct link *list)
{
    LIST_EACH (struct queued_effect, queued, list, link) {
        if (queued->needs > core->runtime->barrier.synced)
            return;
        if (queued->to) {
            add_to_envelope(core, queued->to, queued->effect.bytes);
        } else {
            queued->effect.bytes = pb_copy_bytes(core->arena, queued->effect.bytes);
            outbox_add_now(core, queued->effect);
        }
        drop(queued);
    }
}

struct effects outbox_flush(struct core *core)
{
    struct outbox *outbox = &core->runtime->outbox;
    /* Messages must not pile up behind a failing disk. The protocol tolerates their loss. */
    if (barrier_error(core)[0])
        outbox_discard(core, false);
    release(core, &outbox->waiting);
    release(core, &outbox->waiting_for_lazy);
    if (barrier_begin_batch(core))
        outbox_add_now(core, (struct effect){EFFECT_STORE, .bytes = persist_take_batch(core)});
    struct effects ready = outbox->ready;
    outbox->ready = (struct effects){0};
    return ready;
}

void outbox_discard(struct core *core, bool all)
{
    struct link *lists[] = {&core->runtime->outbox.waiting,
                            &core->runtime->outbox.waiting_for_lazy};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (struct queued_effect, queued, lists[i], link)
            if (all || queued->to)
                drop(queued);
}
