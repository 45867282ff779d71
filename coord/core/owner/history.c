#include "owner/history.h"

#include "base/hostset.h"
#include "base/moment.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

#define DETAIL_LENGTH_MAX 300

void history_add(struct core *core, Record *draft, const Caller *caller, const char *action,
                 const char *detail)
{
    HistoryEntry *item = PB_NEW(core->arena, history_entry);
    item->at = core->clock->now;
    item->user = caller ? caller->user : "";
    item->peer = caller ? caller->peer : pb_text(core->self->name);
    item->token = caller ? caller->history_token : 0;
    item->action = pb_text(action);
    item->detail = text_shorten(core->arena, detail, DETAIL_LENGTH_MAX);
    if (draft->n_history >= HISTORY_LINES_MAX) {
        /* The first entry is kept, and resv's own entries are dropped before those of users. */
        size_t out = 1;
        while (out < HISTORY_LINES_MAX / 2 && draft->history[out]->user[0])
            out++;
        out = out < HISTORY_LINES_MAX / 2 ? out : 1;
        memmove(draft->history + out, draft->history + out + 1,
                (--draft->n_history - out) * sizeof(HistoryEntry *));
    }
    PB_ADD(core->arena, draft, history, item);
}

Reply *history_refuse_key(struct core *core, const Record *record, const Caller *caller,
                          uint64_t fingerprint)
{
    PB_EACH (HistoryEntry, item, record, history)
        if (item->token == caller->history_token && fingerprint && item->fingerprint &&
            item->fingerprint != fingerprint)
            return reply_failure(
                core, FAILURE__STATUS__BAD_INPUT, "key_reused",
                "that key was used for a different change of %s (%s); choose another key",
                record->id, item->detail[0] ? item->detail : item->action);
    return NULL;
}

bool history_has_listeners(struct core *core, const Record *record)
{
    bool listeners = record->spec->n_mail || core->config->has_hooks ||
                     record_is_unapproved(record) || record->was_displaced;
    PB_EACH (Seat, seat, record, jury) {
        const struct peer *peer = peers_find(core, seat->peer);
        listeners |= peer && peer->has_hooks;
    }
    return listeners;
}

void history_queue_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                         const char *detail)
{
    if (!history_has_listeners(core, draft))
        return;
    PendingEvent *pending = PB_NEW(core->arena, pending_event);
    pending->number = ++draft->event_count;
    pending->event = pb_text(event);
    pending->at = core->clock->now;
    pending->detail = text_shorten(core->arena, detail, DETAIL_LENGTH_MAX);
    pending->start = slot ? slot->start : 0;
    pending->end = slot ? slot->end : 0;
    PB_ADD(core->arena, draft, pending_events, pending);
}

void history_add_event(struct core *core, Record *draft, const char *event, const Slot *slot,
                       const char *detail)
{
    history_add(core, draft, NULL, event, detail);
    history_queue_event(core, draft, event, slot, detail);
}

void history_note_health(struct core *core, Record *draft, const Record *before, const char *remedy)
{
    const char *trouble = record_trouble(core->arena, draft);
    bool was_degraded = before && record_trouble(core->arena, before)[0];
    if (trouble[0] && !was_degraded)
        history_add_event(core, draft, "degrade", NULL, trouble);
    else if (!trouble[0] && was_degraded)
        history_add_event(core, draft, "repair", NULL, remedy);
}

static struct words slot_hosts(struct arena *arena, const Slot *slot, const Slot *other)
{
    struct words extra = {0};
    PB_EACH (Shard, shard, slot, shards) {
        const Shard *twin = slot_shard(other, shard->partition);
        if (twin && text_equal(shard->nodes, twin->nodes))
            continue;
        struct hostset more = hostset_minus(arena, hostset_parse(arena, shard->nodes),
                                            hostset_parse(arena, twin ? twin->nodes : ""));
        if (more.count)
            words_add(arena, &extra, hostset_fold(arena, more));
    }
    return extra;
}

static void note(struct text *text, const char *label, const char *value)
{
    text_separate(text, "; ");
    text_addf(text, "%s %s", label, value);
}

static void note_words(struct text *text, const char *label, struct words words)
{
    if (words.count)
        note(text, label, text_join(text->arena, words.items, words.count, ","));
}

static const char *managers_of(struct arena *arena, const Record *record)
{
    const Spec *spec = record->spec;
    return spec->n_managers ? text_join(arena, spec->managers, spec->n_managers, ",") : "none";
}

static char *licenses_by_shard(struct arena *arena, const Slot *slot)
{
    struct words places = {0};
    PB_EACH (Shard, shard, slot, shards)
        if (shard->licenses[0])
            words_add(arena, &places,
                      arena_printf(arena, "%s in %s", counts_describe(arena, shard->licenses),
                                   shard->partition));
    words_sort(&places);
    return places.count ? text_join(arena, places.items, places.count, ", ") : "none";
}

static void note_resources(struct text *text, const Need *old_need, const Slot *old,
                           const Need *need, const Slot *slot)
{
    const char *amount = need->filter->amount;
    if (!text_equal(old_need->filter->amount, amount))
        note(text, "share", amount[0] ? amount_describe(text->arena, amount) : "whole nodes");
    if (!text_equal(licenses_by_shard(text->arena, old), licenses_by_shard(text->arena, slot)))
        note(text, "licences", licenses_by_shard(text->arena, slot));
}

char *history_difference(struct core *core, const Record *before, const Record *after)
{
    struct arena *arena = core->arena;
    struct text text = {.arena = arena};
    const Access *access = after->spec->access;
    if (!text_equal(before->spec->name, after->spec->name))
        note(&text, "name", after->spec->name);
    if (!text_equal(before->spec->reason, after->spec->reason))
        note(&text, "reason", text_shorten(arena, after->spec->reason, 80));
    if (before->spec->rolling != after->spec->rolling)
        note(&text, "rolling", arena_printf(arena, "%u", after->spec->rolling));
    if (before->spec->max_failed != after->spec->max_failed)
        note(&text, "max-failed", arena_printf(arena, "%u", after->spec->max_failed));
    if (!pb_equal(arena, before->update, after->update))
        note(&text,
             before->update->is_stopped && !after->update->is_stopped ? "resumed with" : "now",
             update_describe(arena, after));
    if (before->granted_by[0] && !after->granted_by[0])
        note(&text, "from now on", "self-service");
    if (!text_equal(managers_of(arena, before), managers_of(arena, after)))
        note(&text, "managers", managers_of(arena, after));
    if (before->spec->access->magnetic != access->magnetic)
        note(&text, "magnetic", access->magnetic ? "on" : "off");
    if (before->spec->access->flex != access->flex)
        note(&text, "flex", access->flex ? "on" : "off");
    if (!access_has_same_lists(arena, before->spec->access, access)) {
        note_words(&text, "users", (struct words){access->users, access->n_users});
        note_words(&text, "accounts", (struct words){access->accounts, access->n_accounts});
    }
    PB_EACH (Slot, slot, before, slots)
        if (text.length < DETAIL_LENGTH_MAX && !record_slot(after, slot->number))
            note(&text, "without", moment_iso(arena, slot->start));
    PB_EACH (Slot, slot, after, slots) {
        const Slot *old = record_slot(before, slot->number);
        if (text.length >= DETAIL_LENGTH_MAX)
            break;
        if (!old || old->start != slot->start)
            note(&text, "start", moment_iso(arena, slot->start));
        if (!old)
            continue;
        if (old->end != slot->end)
            note(&text, "end",
                 slot_is_open_ended(after, slot) ? "when it is released"
                                                 : moment_iso(arena, slot->end));
        note_resources(&text, slot_need(before, old), old, slot_need(after, slot), slot);
        note_words(&text, "gains", slot_hosts(arena, slot, old));
        note_words(&text, "loses", slot_hosts(arena, old, slot));
    }
    return text_string(&text);
}
