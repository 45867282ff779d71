#include "runtime/inbox.h"

#include <stdlib.h>

#include "runtime/outbox.h"
#include "runtime/state.h"

struct queued_message {
    struct link link;
    UT_hash_handle hh;
    const struct peer *from;
    uint64_t incarnation;
    size_t size;
    uint8_t bytes[];
};

/* This many bytes of a packed message include its id, its ticket, and the start of its body. */
#define KEY_BYTES 128

static void drop(struct inbox *inbox, struct queued_message *queued)
{
    link_remove(&queued->link);
    HASH_DEL(inbox->by_content, queued);
    inbox->bytes -= sizeof *queued + queued->size;
    free(queued);
}

static void enqueue(struct core *core, const struct peer *from, const Message *message)
{
    struct inbox *inbox = &core->runtime->inbox;
    if (from != core->self && inbox->bytes > MESSAGE_BYTES_MAX)
        return;
    size_t size = protobuf_c_message_get_packed_size(&message->base);
    struct queued_message *queued = must_realloc(NULL, sizeof *queued + size), *twin;
    *queued = (struct queued_message){.from = from, .incarnation = from->incarnation, .size = size};
    protobuf_c_message_pack(&message->base, queued->bytes);
    HASH_FIND(hh, inbox->by_content, queued->bytes, MIN(size, KEY_BYTES), twin);
    if (twin && twin->from == from && twin->incarnation == from->incarnation &&
        twin->size == size && memcmp(twin->bytes, queued->bytes, size) == 0) {
        free(queued);
        return;
    }
    HASH_ADD_KEYPTR(hh, inbox->by_content, queued->bytes, MIN(size, KEY_BYTES), queued);
    list_append(&inbox->queue, &queued->link);
    inbox->bytes += sizeof *queued + size;
    path_note(core, PATH_MESSAGE_QUEUED);
}

void inbox_take(struct core *core, const struct peer *from, const Message *message)
{
    if (message_is_heartbeat(message) || (inbox_is_empty(core) && !step_is_spent(core)))
        core->runtime->hooks->on_message(core, from, message);
    else
        enqueue(core, from, message);
}

bool inbox_take_next(struct core *core)
{
    struct inbox *inbox = &core->runtime->inbox;
    struct queued_message *queued = LIST_FIRST(struct queued_message, &inbox->queue, link);
    if (!queued)
        return false;
    /* A vote counts for its sender's present incarnation, so one from an earlier is dropped. */
    const struct peer *from = queued->from;
    const Message *message =
        queued->incarnation == from->incarnation && !from->retired
            ? PB_UNPACK(core->arena, message, ((Bytes){queued->size, queued->bytes}))
            : NULL;
    drop(inbox, queued);
    if (message)
        core->runtime->hooks->on_message(core, from, message);
    return true;
}

bool inbox_is_empty(const struct core *core)
{
    return list_is_empty(&core->runtime->inbox.queue);
}

void inbox_destroy(struct core *core)
{
    LIST_EACH (struct queued_message, queued, &core->runtime->inbox.queue, link)
        drop(&core->runtime->inbox, queued);
}
