#include "core/reconcile.h"

#include "base/hash.h"
#include "core/adoption.h"
#include "core/claims.h"
#include "core/entry.h"
#include "core/holds.h"
#include "core/inventory.h"
#include "core/natives.h"
#include "core/observe.h"
#include "core/persist.h"
#include "core/review.h"

/* A refusal may only mean that the last look was stale. */
#define REFUSALS_BEFORE_COMPLAINT 3

/* One run through a list of steps. */
struct pass {
    struct arena *arena;
    Inventory *have;
    struct moves moves;
    size_t next;
    bool progressed, refused;
    bool outdated; /* the claims have changed since it was planned */
};

struct backing {
    struct link link;
    struct entry *entry;
    Bytes have;        /* a packed Inventory: the natives that the scheduler is believed to have */
    struct pass *pass; /* NULL unless a step is out */
    const Inventory *decoded; /* `have`, during step `decoded_in` */
    uint64_t decoded_in;
    uint64_t trusted_poll; /* earlier looks began before the last step ended */
    bool unsure;           /* `have` must be looked at before the next step */
    bool due;              /* compare again after the next look, even if `have` is the same */
    bool holds_backed;
    uint64_t would_hash; /* of the steps that were last logged instead of taken */
    uint32_t refusals;
    char *refused_tag, *refusal;
    int64_t last_job_at;
};

static void set_have(struct backing *backing, Bytes have)
{
    backing->decoded_in = 0;
    free(backing->have.data);
    backing->have = (Bytes){have.len, have.len ? must_memdup(have.data, have.len) : NULL};
}

static Bytes natives_seen(struct core *core, const char *id)
{
    const Inventory *seen = inventory_natives_of(core, id);
    Inventory natives = INVENTORY__INIT;
    if (seen)
        PB_SHARE(&natives, seen, natives);
    return pb_pack(core->arena, &natives);
}

void reconcile_track(struct core *core, struct entry *entry)
{
    if (entry->backing)
        return;
    struct backing *backing = entry->backing = must_alloc(sizeof *backing);
    backing->entry = entry;
    backing->due = true;
    backing->unsure = !core->scheduler.seen;
    set_have(backing, natives_seen(core, entry->id));
    list_append(&core->scheduler.backed, &backing->link);
}

void reconcile_adopt(struct core *core, struct entry *entry)
{
    if (core->config.calendar_only)
        return;
    entry->has_natives = true;
    reconcile_track(core, entry);
    entry->backing->holds_backed = false;
    if (entry->backing->pass)
        entry->backing->pass->outdated = true;
}

void reconcile_later(struct core *core, struct entry *entry)
{
    if (entry->has_natives && !core->config.calendar_only) {
        reconcile_track(core, entry);
        entry->backing->due = true;
    }
}

void reconcile_look_first(struct core *core, struct entry *entry)
{
    reconcile_track(core, entry);
    entry->backing->unsure = true;
    entry->backing->trusted_poll = core->scheduler.polls + 1;
    inventory_refresh(core);
}

const Native *reconcile_native(struct core *core, const struct entry *entry, const char *tag)
{
    struct backing *backing = entry->backing;
    if (backing && backing->decoded_in != core->step) {
        backing->decoded = PB_UNPACK(core->arena, inventory, backing->have);
        backing->decoded_in = core->step;
    }
    for (size_t i = 0; backing && i < backing->decoded->n_natives; i++)
        if (text_equal(backing->decoded->natives[i]->tag, tag))
            return backing->decoded->natives[i];
    return NULL;
}

void reconcile_discard(struct entry *entry)
{
    struct backing *backing = entry->backing;
    if (!backing)
        return;
    if (backing->pass)
        arena_destroy(backing->pass->arena);
    link_remove(&backing->link);
    free(backing->have.data);
    free(backing->refused_tag);
    free(backing->refusal);
    free(backing);
    entry->backing = NULL;
}

static void take_step(struct core *core, struct backing *backing)
{
    const struct move *move = &backing->pass->moves.items[backing->pass->next];
    /* The scheduler must not get ahead of what a restart would find. */
    if (link_is_listed(&backing->entry->unsaved))
        outbox_note_write(core, URGENT);
    core->outbox.needed = MAX(core->outbox.needed, core->outbox.cut);
    core->scheduler.calls++;
    outbox_add(core, (struct effect){EFFECT_STEP, backing->entry->id,
                                     .bytes = pb_pack(core->arena, move->step)});
}

static struct pass *new_pass(const struct backing *backing)
{
    struct arena *arena = arena_create();
    struct pass *pass = ARENA_NEW(arena, struct pass);
    pass->arena = arena;
    pass->have = PB_UNPACK(arena, inventory, backing->have);
    INVARIANT(pass->have != NULL);
    return pass;
}

bool reconcile_awaits_audit(struct core *core, struct entry *entry)
{
    if (!core->identity.replaces_lost || !entry->has_natives || entry->audited || entry->is_final)
        return false;
    for (const struct claim *claim = entry->claims; claim; claim = claim->next)
        if (claim->incarnation == core->identity.incarnation)
            return false;
    const Record *record = entry_record(core, entry);
    return !record || record->phase == PHASE__LIVE;
}

static bool can_step(struct core *core, const struct backing *backing)
{
    return !backing->pass && !backing->unsure && !core->scheduler.error.text[0] &&
           !reconcile_awaits_audit(core, backing->entry);
}

/* Takes the moves away. They stay due, so that they are made once the peer is active. */
static void log_instead(struct core *core, struct backing *backing, struct moves *moves)
{
    struct words lines = {0};
    uint64_t hash = 0;
    for (size_t i = 0; i < moves->count; i++) {
        if (moves->items[i].for_hold)
            continue;
        words_add(core->arena, &lines, observe_describe(core->arena, moves->items[i].step));
        hash = hash_text(hash, lines.items[lines.count - 1]);
    }
    for (size_t i = 0; hash != backing->would_hash && i < lines.count; i++)
        observe_log(core, lines.items[i]);
    backing->would_hash = hash;
    backing->due |= moves->count > 0;
    moves->count = 0;
}

void reconcile_list_would(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct backing, backing, &core->scheduler.backed, link) {
        if (!backing->would_hash || lines->count >= limit)
            continue;
        struct moves moves = natives_plan(core, core->arena, backing->entry,
                                          PB_UNPACK(core->arena, inventory, backing->have));
        for (size_t i = 0; i < moves.count && lines->count < limit; i++)
            words_add(core->arena, lines, observe_describe(core->arena, moves.items[i].step));
    }
}

static void begin_pass(struct core *core, struct backing *backing)
{
    struct pass *pass = new_pass(backing);
    pass->moves = natives_plan(core, pass->arena, backing->entry, pass->have);
    backing->due = pass->moves.is_partial;
    backing->holds_backed = true;
    if (core->config.policy->observes)
        log_instead(core, backing, &pass->moves);
    for (size_t i = 0; i < pass->moves.count; i++)
        backing->holds_backed &= !pass->moves.items[i].for_hold;
    if (pass->moves.count) {
        backing->pass = pass;
        take_step(core, backing);
        return;
    }
    arena_destroy(pass->arena);
    if (backing->refusals >= REFUSALS_BEFORE_COMPLAINT)
        review_soon(core, backing->entry);
    backing->refusals = 0;
}

static void advance(struct core *core, struct backing *backing)
{
    backing->due = true;
    backing->holds_backed = false;
    if (backing->pass)
        backing->pass->outdated = true;
    else if (can_step(core, backing))
        begin_pass(core, backing);
}

void reconcile(struct core *core, struct entry *entry)
{
    if (entry->has_natives && !core->config.calendar_only) {
        reconcile_track(core, entry);
        advance(core, entry->backing);
    }
    holds_resume(core, entry);
}

static void check_access(struct core *core, struct backing *backing, const struct claim *claim,
                         const Access *access)
{
    struct pass *pass = backing->pass = new_pass(backing);
    struct move move = {PB_NEW(pass->arena, step), true, claim->stamp};
    move.step->action = STEP__ACTION__CHECK;
    move.step->want->access = pb_copy(pass->arena, access);
    move.step->want->maintenance = claim->occupant.maintenance;
    ARENA_PUSH(pass->arena, pass->moves.items, pass->moves.count, move);
    take_step(core, backing);
}

bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access)
{
    if (core->config.calendar_only)
        return true;
    reconcile_track(core, entry);
    struct backing *backing = entry->backing;
    for (const struct claim *claim = entry->claims; claim; claim = claim->next) {
        if (claim_is_committed(claim) || claim->checked || claim->verdict != HELD__VERDICT__YES)
            continue;
        if (can_step(core, backing))
            check_access(core, backing, claim, access);
        return false;
    }
    if (!backing->holds_backed && can_step(core, backing))
        begin_pass(core, backing);
    return backing->holds_backed && !backing->unsure;
}

static void take_names(struct arena *arena, const Step *step, const char *text)
{
    struct words names = text_split(arena, text, ",");
    step->want->name = names.count           ? names.items[0]
                       : step->have->name[0] ? step->have->name
                                             : step->want->name;
    for (size_t i = 0; i < names.count; i++) {
        PB_ADD(arena, step->want, pieces, PB_NEW(arena, piece));
        step->want->pieces[i]->name = names.items[i];
    }
}

static void note_done(struct core *core, struct backing *backing, const struct move *move,
                      const char *names)
{
    const Step *step = move->step;
    if (step->action <= STEP__ACTION__UPDATE)
        take_names(backing->pass->arena, step, names);
    Inventory *have = backing->pass->have;
    size_t at = 0;
    while (at < have->n_natives && !text_equal(have->natives[at]->tag, step->have->tag))
        at++;
    if (step->action == STEP__ACTION__CREATE) {
        PB_ADD(backing->pass->arena, have, natives, step->want);
        bool is_late =
            core->config.habits.maintenance_evicts || core->config.habits.books_only_live_nodes;
        core->paths[PATH_NATIVE_PUT_BACK] += !move->for_hold;
        core->paths[PATH_NATIVE_FOLDED] += move->for_hold && strstr(step->want->tag, ".h") != NULL;
        if (!move->for_hold)
            outbox_log(core, LOG_LEVEL_INFO,
                       is_late ? "made %s in the scheduler"
                               : "%s was missing from the scheduler; put it back",
                       step->want->tag);
    } else if (step->action == STEP__ACTION__UPDATE && at < have->n_natives) {
        have->natives[at] = step->want;
    } else if (step->action == STEP__ACTION__REMOVE && at < have->n_natives) {
        have->natives[at] = have->natives[--have->n_natives];
    }
    backing->pass->progressed = true;
}

static void note_for_claims(struct core *core, struct backing *backing, const struct move *move,
                            enum outcome outcome)
{
    for (struct claim *claim = backing->entry->claims; claim; claim = claim->next) {
        if (!stamp_equal(claim->stamp, move->stamp))
            continue;
        if (move->step->action == STEP__ACTION__ATTACH_JOB) {
            text_keep(&claim->job, NULL);
            persist_entry(core, backing->entry, LAZY);
        } else if (outcome == OUTCOME_DONE) {
            claim->checked |= move->step->action == STEP__ACTION__CHECK;
        } else if (!claim_is_committed(claim)) {
            claim->verdict =
                outcome == OUTCOME_INVALID ? HELD__VERDICT__NEVER : HELD__VERDICT__DENIED;
            backing->pass->outdated = true;
        }
    }
}

static void note_refusal(struct core *core, struct backing *backing, const struct move *move,
                         const char *why)
{
    const char *tag =
        move->step->action == STEP__ACTION__REMOVE ? move->step->have->tag : move->step->want->tag;
    if (!backing->refusal || !text_equal(backing->refusal, why))
        outbox_log(core, LOG_LEVEL_WARNING, "the scheduler refused a step for %s: %s",
                   tag[0] ? tag : backing->entry->id, why);
    text_keep(&backing->refusal, text_shorten(core->arena, why, 200));
    text_keep(&backing->refused_tag, tag);
    core->paths[PATH_HOLD_DENIED] += move->for_hold;
    backing->pass->refused |= !move->for_hold;
}

static void end_pass(struct core *core, struct backing *backing)
{
    struct pass pass = *backing->pass;
    set_have(backing, pb_pack(core->arena, pass.have));
    arena_destroy(pass.arena);
    backing->pass = NULL;
    backing->due = true;
    if (backing->unsure) {
        inventory_refresh(core);
    } else if (pass.progressed || pass.outdated) {
        advance(core, backing);
    } else if (pass.refused && ++backing->refusals <= REFUSALS_BEFORE_COMPLAINT) {
        inventory_refresh(core);
        review_soon(core, backing->entry);
    }
    if (pass.progressed && core->config.habits.chooses_names)
        review_soon(core, backing->entry);
    holds_resume(core, backing->entry);
}

void reconcile_on_step_done(struct core *core, const struct event *event)
{
    const struct entry *entry = entry_find(core, event->name);
    struct backing *backing = entry ? entry->backing : NULL;
    if (!backing || !backing->pass)
        return;
    struct pass *pass = backing->pass;
    const struct move *move = &pass->moves.items[pass->next++];
    if (move->step->action != STEP__ACTION__CHECK)
        backing->trusted_poll = core->scheduler.polls + 1;
    if (event->outcome == OUTCOME_UNKNOWN) {
        core->paths[PATH_STEP_UNKNOWN]++;
        backing->unsure = true;
    } else {
        if (event->outcome == OUTCOME_DONE)
            note_done(core, backing, move, event->text);
        else
            note_refusal(core, backing, move, event->text);
        note_for_claims(core, backing, move, event->outcome);
    }
    pass->outdated |= core->config.policy->observes;
    if (pass->next < pass->moves.count && !pass->outdated && !backing->unsure)
        take_step(core, backing);
    else
        end_pass(core, backing);
}

void reconcile_on_inventory(struct core *core)
{
    LIST_EACH (struct backing, backing, &core->scheduler.backed, link) {
        struct entry *entry = backing->entry;
        size_t job_count;
        if (inventory_jobs_of(core, entry->id, &job_count) && job_count)
            backing->last_job_at = core->now;
        if (backing->pass || backing->trusted_poll > core->scheduler.polls)
            continue;
        adoption_review(core, entry, inventory_natives_of(core, entry->id));
        Bytes seen = natives_seen(core, entry->id);
        bool changed = backing->unsure || !pb_bytes_equal(seen, backing->have);
        backing->unsure = false;
        if (changed)
            set_have(backing, seen);
        if (changed && entry->claims)
            review_in_turn(core, entry); /* Its natives may have other names. */
        if (changed || backing->due)
            reconcile(core, entry);
        if (!entry->claims && !backing->have.len && !backing->pass) {
            reconcile_discard(entry);
            entry->clear_until = 0;
            review_in_turn(core, entry);
        }
    }
}

bool reconcile_is_busy(const struct entry *entry)
{
    return entry->backing && (entry->backing->pass || entry->backing->unsure);
}

bool reconcile_is_clear(struct core *core, const struct entry *entry)
{
    return !entry->has_natives || core->config.calendar_only ||
           (!entry->backing && core->scheduler.seen && !core->scheduler.error.text[0]);
}

char *reconcile_last_refusal(struct core *core, const struct entry *entry)
{
    return arena_strdup(core->arena, entry->backing ? text_or_empty(entry->backing->refusal) : "");
}

char *reconcile_complaint(struct core *core, const struct entry *entry, const char *tag)
{
    const struct backing *backing = entry->backing;
    if (!backing || backing->refusals < REFUSALS_BEFORE_COMPLAINT ||
        !text_equal(text_or_empty(backing->refused_tag), tag))
        return "";
    return arena_printf(core->arena, "the scheduler refuses it: %s",
                        text_or_empty(backing->refusal));
}

int64_t reconcile_last_job_at(const struct entry *entry)
{
    return entry->backing ? entry->backing->last_job_at : 0;
}
