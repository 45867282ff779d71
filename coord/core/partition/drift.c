#include "partition/drift.h"

#include <stdlib.h>

#include "base/moment.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/access.h"
#include "plan/native.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/review.h"

#define LIST_SHOWN_LENGTH 60

static void add_difference(struct text *text, const char *verb, const char *what)
{
    text_separate(text, ", ");
    text_addf(text, "%s %s", verb, text_shorten(text->arena, what, LIST_SHOWN_LENGTH));
}

static void add_time(struct text *text, const char *verb, int64_t moment)
{
    add_difference(text, verb,
                   arena_printf(text->arena, "%s UTC", moment_short(text->arena, moment)));
}

char *drift_describe(struct core *core, struct arena *arena, const Native *have, const Native *want,
                     bool has_same_nodes)
{
    struct text text = {.arena = arena};
    const Access *access = have->access;
    if (!native_starts_as(have, want, core->clock->host))
        add_time(&text, "started at", have->start);
    if (!native_ends_as(have, want))
        add_time(&text, "ended at", have->end);
    if (have->maintenance != want->maintenance)
        add_difference(&text, have->maintenance ? "was" : "was not", "marked as maintenance");
    if (!has_same_nodes)
        add_difference(&text, "had the nodes", have->nodes);
    if (!native_has_amount(core->arena, have, want))
        add_difference(&text, "had",
                       have->amount[0] ? arena_printf(arena, "%s of each node",
                                                      amount_describe(arena, have->amount))
                                       : "whole nodes");
    if (!text_equal(have->licenses, want->licenses))
        add_difference(&text, have->licenses[0] ? "had the licences" : "had no",
                       have->licenses[0] ? have->licenses : "licences");
    if (want->overlaps && !have->overlaps)
        add_difference(&text, "was not", "marked as overlapping");
    if (want->queue[0] && !text_equal(want->queue, have->queue))
        add_difference(&text, "had the queue", have->queue[0] ? have->queue : "unset");
    if (access->magnetic != want->access->magnetic)
        add_difference(&text, access->magnetic ? "was" : "was not", "magnetic");
    if (access->flex != want->access->flex)
        add_difference(&text, access->flex ? "was" : "was not", "flexible");
    if (!access_has_same_lists(core->arena, want->access, access)) {
        struct words names = {0};
        if (access->n_users)
            words_add(arena, &names, access_describe_users(arena, access, ","));
        words_add_copies(arena, &names, PB_WORDS(access, accounts));
        add_difference(&text, "admitted",
                       names.count ? text_join(arena, names.items, names.count, ",") : "no one");
    }
    if (have->untidy && !text.length)
        text_add(&text, "had parts that differed");
    return text_string(&text);
}

static Trouble *unpack(struct core *core, const struct entry *entry)
{
    return PB_UNPACK(core->arena, trouble, entry->partition->undone);
}

static void keep(struct core *core, struct entry *entry, HistoryEntry **undone, size_t count)
{
    Trouble list = TROUBLE__INIT;
    list.undone = undone;
    list.n_undone = count;
    Bytes bytes = pb_pack(core->arena, &list);
    free(entry->partition->undone.data);
    entry->partition->undone =
        (Bytes){bytes.len, bytes.len ? must_memdup(bytes.data, bytes.len) : NULL};
}

void drift_note(struct core *core, struct entry *entry, const char *detail)
{
    const Record *record = register_chosen(core, entry);
    Trouble *list = unpack(core, entry);
    outbox_log(core, LOG_LEVEL_WARNING, "%s", detail);
    path_note(core, PATH_UNDONE);
    if (!record || !record_is_open(record) || list->n_undone >= UNDONE_LINES_MAX)
        return;
    HistoryEntry *item = PB_NEW(core->arena, history_entry);
    item->at = core->clock->now;
    item->detail = pb_text(detail);
    item->token = random_draw(core) | 1;
    PB_ADD(core->arena, list, undone, item);
    keep(core, entry, list->undone, list->n_undone);
    persist_entry(core, entry, LAZY);
    review_soon(core, entry);
}

Trouble *drift_unrecorded(struct core *core, struct entry *entry, const Record *chosen)
{
    Trouble *list = unpack(core, entry);
    size_t count = list->n_undone;
    list->n_undone = 0;
    for (size_t i = 0; i < count; i++)
        if (!record_has_token(chosen, list->undone[i]->token))
            list->undone[list->n_undone++] = list->undone[i];
    if (list->n_undone < count) {
        keep(core, entry, list->undone, list->n_undone);
        persist_entry(core, entry, LAZY);
    }
    return list;
}

void drift_store(struct core *core, const struct entry *entry, StoredEntry *stored)
{
    if (!entry->partition->undone.len)
        return;
    const Trouble *list = unpack(core, entry);
    stored->undone = list->undone;
    stored->n_undone = list->n_undone;
}

void drift_load(struct core *core, struct entry *entry, const StoredEntry *stored)
{
    if (stored->n_undone)
        keep(core, entry, stored->undone, stored->n_undone);
}

void drift_discard(struct entry *entry)
{
    free(entry->partition->undone.data);
    entry->partition->undone = (Bytes){0};
}
