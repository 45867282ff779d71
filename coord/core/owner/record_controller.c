#include "owner/record_controller.h"

#include <stdlib.h>

#include "owner/history.h"
#include "owner/owner_tasks.h"
#include "owner/recovered_record.h"
#include "owner/state.h"
#include "partition/partition_entry.h"
#include "partition/polling.h"
#include "paxos/audit.h"
#include "paxos/election.h"
#include "paxos/learner.h"
#include "paxos/proposer.h"
#include "paxos/register.h"
#include "paxos/undecided.h"
#include "plan/record.h"
#include "runtime/barrier.h"
#include "runtime/review.h"

#define RETRY_MS 1000

void record_controller_create(struct core *core)
{
    core->owner = must_alloc(sizeof *core->owner);
    core->owner->lacking = calendar_create();
    core->owner->no_nodes = roaring_bitmap_create();
}

void record_controller_destroy(struct core *core)
{
    calendar_destroy(core->owner->lacking);
    nodeset_free(core->owner->no_nodes);
    free(core->owner);
}

void record_controller_review_owned_by(struct core *core, const struct peer *owner, bool audit)
{
    for (struct entry *entry = NULL; (entry = entry_next_owned_by(owner, entry));) {
        if (audit && audit_is_off(entry) && !entry->owner)
            continue;
        if (audit)
            audit_now(core, entry);
        owner_tasks_retry_soon(core, entry);
        review_in_background(core, entry);
    }
}

void record_controller_review_all(struct core *core)
{
    for (struct entry *entry = entry_first(core); entry; entry = entry_next(entry)) {
        audit_now(core, entry);
        owner_tasks_retry_soon(core, entry);
        review_in_background(core, entry);
    }
}

void record_controller_on_record(struct core *core, struct entry *entry, const Record *chosen)
{
    const Slot *slot = chosen ? record_current_slot(chosen, core->clock->now) : NULL;
    entry_set_owner(entry,
                    chosen && record_is_open(chosen) ? peers_find(core, chosen->owner) : NULL);
    review_set_priority(entry, slot ? slot->start : 0);
}

Record *record_controller_recover(struct core *core, struct entry *entry, struct juries juries)
{
    Record *record = recovered_record_draft(core, entry, juries);
    if (record)
        return record;
    record = PB_NEW(core->arena, record);
    record->id = entry->id;
    record->phase = PHASE__ABORTED;
    record->closed_at = core->clock->now;
    record->owner = pb_text(core->self->name);
    JURIES_SET(record, juries);
    path_note(core, PATH_ABORTED_BY_JURY);
    return record;
}

void record_controller_on_takeover(struct core *core, Record *draft)
{
    if (!record_is_open(draft))
        return;
    path_note(core, PATH_OWNER_REPLACED);
    history_add(core, draft, NULL, "elect",
                arena_printf(core->arena, "%s takes over from %s", core->self->name, draft->owner));
}

static void replace_owner(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    if (!election_is_candidate(core, record)) {
        audit_bring_forward(core, entry); /* The new owner may not know of this peer. */
    } else if (partition_entry_has_natives(entry) && !polling_status(core).seen &&
               juries_are_extinct(core, JURIES_OF(record))) {
        /* The record is from a backup, so wait for a poll: the natives may be newer. */
        wake_at(wake, core->clock->now_ms + ELECTION_RANK_MS);
    } else {
        election_for_successor(core, entry, record, wake);
    }
}

static void review_open(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake)
{
    const struct peer *owner = juries_live_owner(core, record);
    if (owner != core->self)
        owner_tasks_end(core, entry);
    if (!owner)
        replace_owner(core, entry, record, wake);
    else if (owner == core->self && !proposer_is_active(entry) &&
             owner_tasks_review(core, entry, record, wake))
        election_for_owner(core, entry, record, wake);
    partition_entry_report(core, entry, record, wake);
    bool awaits_audit = partition_entry_awaits_audit(core, entry);
    if (awaits_audit)
        audit_soon(core, entry);
    /* A record that wants more jurors must be reviewed when a peer comes back. */
    if (juries_are_local(core, JURIES_OF(record)) && !awaits_audit &&
        !record_needs_full_jury(record))
        audit_never(entry);
    else
        audit_review(core, entry, wake);
}

/* Returns whether it may be forgotten. It stays while its end may not have reached the disk. */
static bool review_closed(struct core *core, struct entry *entry, int64_t closed_at,
                          struct wake *wake)
{
    owner_tasks_end(core, entry);
    if (core->clock->passed < closed_at + core->config->history)
        wake_at_wall(wake, closed_at + core->config->history);
    else if (proposer_is_active(entry) || register_has_first_write(entry) || barrier_error(core)[0])
        wake_at(wake, core->clock->now_ms + RETRY_MS);
    else
        return true;
    return false;
}

/* Reviews an entry that has no record. Returns whether it is still needed. */
static bool review_pointer(struct core *core, struct entry *entry, struct wake *wake)
{
    const Pointer *pointer = register_pointer(core, entry);
    if (!pointer || !pointer->decided)
        return true;
    bool has_work = proposer_is_active(entry) || register_has_accepted(entry) ||
                    register_has_first_write(entry) || partition_entry_has_claims(entry) ||
                    partition_entry_is_recovering(entry);
    if (!has_work && core->clock->passed >= pointer->end + core->config->history &&
        juries_are_extinct(core, JURIES_OF(pointer)))
        return false;
    /* The owner tells the issuer of every write, so the issuer asks only about an end that it
     * missed, and after a start, since its store may be from before it was told. */
    struct id id;
    INVARIANT(id_parse(entry->id, &id));
    if (!text_equal(id.issuer, core->self->name) || core->clock->passed >= pointer->end ||
        audit_is_scheduled(entry))
        audit_review(core, entry, wake);
    else
        wake_at_wall(wake, pointer->end);
    return true;
}

bool record_controller_review(struct core *core, struct entry *entry)
{
    struct wake wake = {NEVER, NEVER};
    const Record *record = register_chosen(core, entry);
    bool is_final = partition_entry_is_final(entry);
    if (!is_final && undecided_review(core, entry, partition_entry_undecided(entry), &wake))
        path_note_if(core, PATH_CLAIM_ASKED, partition_entry_has_claims(entry));
    if (is_final ? partition_entry_is_clear(core, entry, &wake)
                 : !record && !review_pointer(core, entry, &wake))
        return false;
    if (!is_final && record && record_is_open(record)) {
        review_open(core, entry, record, &wake);
    } else if (!is_final && record && review_closed(core, entry, record->closed_at, &wake)) {
        path_note(core, PATH_FORGOTTEN);
        learner_finalize(core, arena_strdup(core->arena, entry->id));
        return true;
    }
    review_schedule(core, entry, wake);
    return true;
}
