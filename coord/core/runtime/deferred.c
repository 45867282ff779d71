#include "runtime/deferred.h"

#include <stdlib.h>

#define DEFERRED_MAX 4096

void deferred_add(struct core *core, struct deferred **list, const struct peer *from,
                  const Message *message, uint64_t mark, handler_fn *resume)
{
    size_t count = 0;
    for (; *list; list = &(*list)->next)
        if (((*list)->from == from && (*list)->ticket == message->ticket) ||
            ++count == DEFERRED_MAX)
            return;
    Bytes bytes = pb_pack(core->arena, message);
    struct deferred *deferred = must_alloc(sizeof *deferred + bytes.len);
    *deferred = (struct deferred){NULL, from,   message->ticket,
                                  mark, resume, {bytes.len, (uint8_t *)(deferred + 1)}};
    memcpy(deferred->bytes.data, bytes.data, bytes.len);
    *list = deferred;
}

bool deferred_has(const struct deferred *list, const struct peer *from, const Message *message)
{
    for (; list; list = list->next)
        if (list->from == from && list->ticket == message->ticket)
            return true;
    return false;
}

void deferred_resume(struct core *core, struct deferred **list, uint64_t mark)
{
    struct deferred *taken = NULL, **end = &taken;
    while (*list && (*list)->mark <= mark) {
        *end = *list;
        *list = (*list)->next;
        end = &(*end)->next;
    }
    *end = NULL;
    for (struct deferred *next; taken; taken = next) {
        next = taken->next;
        const Message *message = PB_UNPACK(core->arena, message, taken->bytes);
        if (message)
            taken->resume(core, taken->from, message);
        free(taken);
    }
}

void deferred_discard(struct deferred **list)
{
    for (struct deferred *next; *list; *list = next) {
        next = (*list)->next;
        free(*list);
    }
}
