#include "api/change_log.h"

#include "api/state.h"
#include "runtime/identity.h"

void change_log_note(struct core *core, const struct entry *entry)
{
    struct api *api = core->api;
    if (api->changed_ids)
        memcpy(api->changed_ids[api->change_count++ % CHANGES_KEPT], entry->id,
               strlen(entry->id) + 1);
}

ChangeMark *change_log_mark(struct core *core)
{
    ChangeMark *mark = PB_NEW(core->arena, change_mark);
    if (!core->api->changed_ids)
        core->api->changed_ids = must_alloc(CHANGES_KEPT * sizeof *core->api->changed_ids);
    mark->incarnation = core->identity->incarnation;
    mark->run = core->identity->run;
    mark->count = core->api->change_count;
    return mark;
}

bool change_log_since(struct core *core, const ChangeMark *mark, struct entries *entries)
{
    const struct api *api = core->api;
    *entries = (struct entries){0};
    if (mark->incarnation != core->identity->incarnation || mark->run != core->identity->run ||
        mark->count > api->change_count || api->change_count - mark->count > CHANGES_KEPT)
        return false;
    for (uint64_t i = mark->count; i < api->change_count; i++) {
        struct entry *entry = entry_find(core, api->changed_ids[i % CHANGES_KEPT]);
        if (entry)
            ARENA_PUSH(core->arena, entries->items, entries->count, entry);
    }
    return true;
}
