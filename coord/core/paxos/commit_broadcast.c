#include "paxos/commit_broadcast.h"

#include "paxos/learner.h"
#include "paxos/state.h"
#include "runtime/task.h"

#define REPEAT_FIRST_MS 300
#define REPEAT_MS_MAX 30000

struct commit_broadcast {
    struct task task;
    struct entry *entry;
    struct stamp stamp;
    Bytes bytes;
    struct words unacknowledged;
    int64_t delay_ms;
};

static void unlink_broadcast(void *task)
{
    ((struct commit_broadcast *)task)->entry->paxos->broadcast = NULL;
}

static void repeat(void *task)
{
    struct commit_broadcast *broadcast = task;
    struct core *core = broadcast->task.core;
    size_t waiting = 0;
    for (size_t i = 0; i < broadcast->unacknowledged.count; i++) {
        const struct peer *peer = peers_find(core, broadcast->unacknowledged.items[i]);
        if (!peer || peer->retired)
            continue;
        waiting++;
        if (!peer->down || !broadcast->delay_ms)
            learner_send_chosen(core, broadcast->entry->id, broadcast->bytes, peer);
        if (broadcast->delay_ms)
            peers_expect(core, peer);
    }
    broadcast->delay_ms = MIN(MAX(broadcast->delay_ms * 2, REPEAT_FIRST_MS), REPEAT_MS_MAX);
    if (waiting)
        task_wake_in(&broadcast->task, broadcast->delay_ms, repeat);
    else
        task_end(broadcast);
}

void commit_broadcast_start(struct core *core, struct entry *entry, const Record *record,
                            Bytes bytes, struct words others)
{
    struct words names = core->paxos->hooks->audience(core->arena, record);
    struct id id;
    INVARIANT(id_parse(record->id, &id));
    words_add(core->arena, &names, id.issuer);
    words_add_copies(core->arena, &names, juries_members(core, JURIES_OF(record)));
    words_add_copies(core->arena, &names, others);
    if (entry->paxos->broadcast) {
        words_add_copies(core->arena, &names, entry->paxos->broadcast->unacknowledged);
        task_end(entry->paxos->broadcast);
    }
    words_sort(&names);
    if (names.count == 1 && text_equal(names.items[0], core->self->name))
        return;

    struct commit_broadcast *broadcast = entry->paxos->broadcast =
        task_start(core, NULL, sizeof *broadcast);
    struct arena *arena = broadcast->task.arena;
    broadcast->task.unlink = unlink_broadcast;
    broadcast->entry = entry;
    broadcast->stamp = stamp_from(record->stamp);
    broadcast->bytes = pb_copy_bytes(arena, bytes);
    for (size_t i = 0; i < names.count; i++)
        if (!text_equal(names.items[i], core->self->name))
            words_add(arena, &broadcast->unacknowledged, arena_strdup(arena, names.items[i]));
    repeat(broadcast);
}

void commit_broadcast_on_learned(struct core *core, const struct peer *from, const Message *message)
{
    struct entry *entry = entry_find(core, message->id);
    struct commit_broadcast *broadcast = entry ? entry->paxos->broadcast : NULL;
    if (!broadcast || stamp_before(stamp_from(message->learned), broadcast->stamp))
        return;
    struct words *unacknowledged = &broadcast->unacknowledged;
    for (size_t i = 0; i < unacknowledged->count; i++)
        if (text_equal(unacknowledged->items[i], from->name))
            unacknowledged->items[i] = unacknowledged->items[--unacknowledged->count];
    if (!unacknowledged->count)
        task_end(broadcast);
}
