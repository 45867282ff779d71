#include "core/reconcile.h"

#include "base/hash.h"
#include "core/adoption.h"
#include "core/claims.h"
#include "core/complaint.h"
#include "core/drift.h"
#include "core/entry.h"
#include "core/holds.h"
#include "core/inventory.h"
#include "core/names.h"
#include "core/observe.h"
#include "core/persist.h"
#include "core/review.h"
#include "plan/native.h"

/* The wall clock may jump, so a timer for it is not trusted for longer than this. */
#define DUE_MS_MAX 3600000
#define RELAPSES_BEFORE_COMPLAINT 3

/* One run through a list of steps. */
struct pass {
    struct arena *arena;
    Inventory *have;
    struct moves moves;
    size_t next;
    bool progressed, refused, renamed;
    bool is_hopeless; /* it was refused for good */
    bool outdated;    /* the claims have changed since it was planned */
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
    uint64_t would_hash;  /* of the steps that were last logged instead of taken */
    bool doubts;          /* a command may yet act, so a name that `have` lacks may not be gone */
    int64_t doubts_until; /* a look that begins after this ends that */
    uint64_t passed_poll; /* the jobs of this look have been passed on */
    struct timer timer;
    struct complaint complaint;
    uint32_t relapses; /* looks in a row after which the same had to be undone */
    uint64_t undone_hash;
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
        core->scheduler.is_awaited |= entry->id[0] == 'M' && entry->claims;
    }
}

static void doubt(struct core *core, struct backing *backing, int64_t duration_ms)
{
    backing->doubts = true;
    backing->doubts_until = MAX(backing->doubts_until, core->now_ms + duration_ms);
}

void reconcile_after_restart(struct core *core, struct entry *entry)
{
    bool may_have_natives = entry->claims || !entry->lists_names;
    for (const struct name *name = entry->names; name; name = name->next)
        may_have_natives |= !name->gone;
    if (may_have_natives)
        reconcile_later(core, entry);
    if (entry->backing)
        doubt(core, entry->backing, core->config.command_ms);
}

void reconcile_share_doubt(struct core *core, struct entry *entry, const struct entry *other)
{
    if (other->backing && other->backing->doubts)
        doubt(core, entry->backing, other->backing->doubts_until - core->now_ms);
}

bool reconcile_is_stuck(const struct entry *entry)
{
    return entry->backing && complaint_stands(&entry->backing->complaint);
}

bool reconcile_distrusts_look(const struct core *core, const struct entry *entry)
{
    const struct backing *backing = entry->backing;
    return backing && (backing->pass || backing->trusted_poll > core->scheduler.polls);
}

void reconcile_look_first(struct core *core, struct entry *entry)
{
    reconcile_track(core, entry);
    entry->backing->unsure = true;
    entry->backing->trusted_poll = core->scheduler.polls + 1;
    inventory_refresh(core);
}

/* In the step's arena. */
static const Inventory *believed(struct core *core, const struct entry *entry)
{
    struct backing *backing = entry->backing;
    if (!backing)
        return PB_NEW(core->arena, inventory);
    if (backing->decoded_in != core->step) {
        backing->decoded = PB_UNPACK(core->arena, inventory, backing->have);
        backing->decoded_in = core->step;
    }
    return backing->decoded;
}

const Native *reconcile_native(struct core *core, const struct entry *entry, const char *tag)
{
    return native_with_tag(believed(core, entry), tag);
}

bool reconcile_has_name(struct core *core, const struct entry *entry, const char *name)
{
    const Inventory *have = believed(core, entry);
    bool has = entry->backing && entry->backing->pass;
    PB_EACH (Native, native, have, natives)
        has |= text_equal(native->name, name);
    return has;
}

void reconcile_discard(struct core *core, struct entry *entry)
{
    struct backing *backing = entry->backing;
    if (!backing)
        return;
    if (backing->pass)
        arena_destroy(backing->pass->arena);
    link_remove(&backing->link);
    timer_cancel(core, &backing->timer);
    complaint_clear(&backing->complaint);
    free(backing->have.data);
    free(backing);
    entry->backing = NULL;
}

static void take_step(struct core *core, struct backing *backing)
{
    const struct move *move = &backing->pass->moves.items[backing->pass->next];
    const Step *step = move->step;
    if (step->action == STEP__ACTION__UPDATE && step->want->end != step->have->end)
        names_note_end(core, step->want);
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
        struct moves moves =
            moves_plan(core, core->arena, backing->entry, believed(core, backing->entry), false);
        for (size_t i = 0; i < moves.count && lines->count < limit; i++)
            words_add(core->arena, lines, observe_describe(core->arena, moves.items[i].step));
    }
}

static void on_due(struct core *core, struct timer *timer)
{
    struct backing *backing = CONTAINER_OF(timer, struct backing, timer);
    backing->due = true;
    inventory_refresh(core);
}

/* All the names of a pass reach the disk in one write. */
static void take_names(struct core *core, struct backing *backing, const struct pass *pass)
{
    struct words coming = {0};
    for (size_t i = 0; i < pass->moves.count; i++) {
        const Step *step = pass->moves.items[i].step;
        if (step->action == STEP__ACTION__CREATE)
            words_add(core->arena, &coming, names_key(core, step->want));
    }
    if (!backing->doubts)
        names_settle(core, backing->entry, pass->have, coming);
    for (size_t i = 0; i < pass->moves.count; i++) {
        const Step *step = pass->moves.items[i].step;
        if (step->action != STEP__ACTION__CREATE)
            continue;
        names_take(core, backing->entry, step->want);
        names_note_end(core, step->want);
    }
}

static void begin_pass(struct core *core, struct backing *backing)
{
    struct pass *pass = new_pass(backing);
    pass->moves = moves_plan(core, pass->arena, backing->entry, pass->have,
                             backing->passed_poll < core->scheduler.seen_poll);
    backing->due = pass->moves.is_partial;
    backing->holds_backed = true;
    if (pass->moves.due_at == NEVER)
        timer_cancel(core, &backing->timer);
    else
        timer_set(core, &backing->timer, MIN(pass->moves.due_at * 1000 - core->wall_ms, DUE_MS_MAX),
                  on_due);
    if (core->config.policy->observes)
        log_instead(core, backing, &pass->moves);
    take_names(core, backing, pass);
    bool differs = false;
    for (size_t i = 0; i < pass->moves.count; i++) {
        backing->holds_backed &= !pass->moves.items[i].for_hold;
        differs |= !pass->moves.items[i].for_hold && !pass->moves.items[i].is_optional;
    }
    /* Only a look shows that what was undone has stayed so. */
    if (!differs && (!backing->relapses || backing->trusted_poll <= core->scheduler.seen_poll)) {
        backing->relapses = 0;
        if ((backing->complaint.failures || !pass->moves.count) &&
            complaint_clear(&backing->complaint))
            review_soon(core, backing->entry);
    }
    if (pass->moves.count) {
        backing->pass = pass;
        take_step(core, backing);
    } else {
        arena_destroy(pass->arena);
    }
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
        core->scheduler.is_awaited |= entry->id[0] == 'M';
        advance(core, entry->backing);
    }
    holds_resume(core, entry);
}

/* Only jobs that run can stand in the way of a change, so only a native that has started is asked
 * about. Returns whether the claim has to wait for that. */
static bool check(struct core *core, struct backing *backing, const struct claim *claim,
                  const Access *access)
{
    const struct occupant *own = &claim->occupant;
    const Native *have = reconcile_native(
        core, backing->entry, record_native_tag(core->arena, backing->entry->id, own->slot));
    if (!have || have->start > core->now)
        return false;
    if (!can_step(core, backing))
        return true;
    struct pass *pass = backing->pass = new_pass(backing);
    struct move move = {PB_NEW(pass->arena, step), true, claim->stamp};
    move.step->action = STEP__ACTION__CHECK;
    move.step->have = pb_copy(pass->arena, have);
    Native *want = move.step->want = pb_copy(pass->arena, have);
    want->nodes = machine_fold(pass->arena, core->machine, own->nodes);
    want->start = own->start;
    want->end = own->end;
    want->access = pb_copy(pass->arena, access);
    ARENA_PUSH(pass->arena, pass->moves.items, pass->moves.count, move);
    take_step(core, backing);
    return true;
}

bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access)
{
    if (core->config.calendar_only)
        return true;
    reconcile_track(core, entry);
    struct backing *backing = entry->backing;
    for (struct claim *claim = entry->claims; claim; claim = claim->next) {
        if (claim_is_committed(claim) || claim->checked || claim->verdict != HELD__VERDICT__YES)
            continue;
        if (check(core, backing, claim, access))
            return false;
        claim->checked = true;
    }
    if (!backing->holds_backed && can_step(core, backing))
        begin_pass(core, backing);
    return backing->holds_backed && !backing->unsure;
}

/* As the scheduler has it after the step. `names` are those that it has chosen, if any. */
static Native *result_of(struct arena *arena, const Step *step, const char *names)
{
    Native *native = arena_memdup(arena, step->want, sizeof *native);
    struct words pieces = text_split(arena, names, ",");
    native->name = pieces.count          ? pieces.items[0]
                   : step->have->name[0] ? step->have->name
                                         : native->name;
    native->queue = native->queue[0] ? native->queue : step->have->queue;
    for (size_t i = 0; i < pieces.count; i++) {
        PB_ADD(arena, native, pieces, PB_NEW(arena, piece));
        native->pieces[i]->name = pieces.items[i];
    }
    return native;
}

static void note_undoing(struct core *core, struct backing *backing, const struct move *move)
{
    const Native *want = move->step->want;
    uint64_t hash = hash_text(0, move->undoes);
    backing->relapses = hash == backing->undone_hash ? backing->relapses : 0;
    backing->undone_hash = hash;
    if (!backing->relapses++)
        drift_note(core, backing->entry,
                   arena_printf(core->arena, "%s %s in %s's scheduler; put it back",
                                move->step->have->name[0] ? move->step->have->name : want->name,
                                move->undoes, core->self->name));
    if (backing->relapses < RELAPSES_BEFORE_COMPLAINT)
        return;
    complaint_note(core, &backing->complaint, want->tag,
                   arena_printf(core->arena, "again and again it %s", move->undoes));
    if (complaint_count(core, &backing->complaint, true))
        review_soon(core, backing->entry);
}

static void note_done(struct core *core, struct backing *backing, const struct move *move,
                      const struct event *event)
{
    const Step *step = move->step;
    struct arena *arena = backing->pass->arena;
    Inventory *have = backing->pass->have;
    size_t at = 0;
    while (at < have->n_natives &&
           !text_equal(names_key(core, have->natives[at]), names_key(core, step->have)))
        at++;
    if (move->undoes && event->outcome != OUTCOME_NEEDLESS)
        note_undoing(core, backing, move);
    if (step->action == STEP__ACTION__CREATE) {
        PB_ADD(arena, have, natives, result_of(arena, step, event->text));
        core->paths[PATH_NATIVE_PUT_BACK] += move->undoes != NULL;
        core->paths[PATH_NATIVE_FOLDED] += move->for_hold && strstr(step->want->tag, ".h") != NULL;
        if (!move->for_hold && !move->undoes)
            outbox_log(core, LOG_LEVEL_INFO, "made %s in the scheduler", step->want->name);
    } else if (step->action == STEP__ACTION__UPDATE && at < have->n_natives) {
        have->natives[at] = result_of(arena, step, event->text);
    } else if (step->action == STEP__ACTION__REMOVE && at < have->n_natives) {
        have->natives[at] = have->natives[--have->n_natives];
        core->paths[PATH_RENAMED] += move->is_needed_by_next;
    }
    core->paths[PATH_JOBS_PASSED] += step->action == STEP__ACTION__PASS_JOBS;
    backing->pass->progressed |= step->action != STEP__ACTION__PASS_JOBS;
}

static void note_for_claims(struct core *core, struct backing *backing, const struct move *move,
                            Held__Verdict verdict)
{
    for (struct claim *claim = backing->entry->claims; claim; claim = claim->next) {
        if (!stamp_equal(claim->stamp, move->stamp))
            continue;
        if (move->step->action == STEP__ACTION__ATTACH_JOB) {
            text_keep(&claim->job, NULL);
            persist_entry(core, backing->entry, LAZY);
        } else if (verdict == HELD__VERDICT__YES) {
            claim->checked |= move->step->action == STEP__ACTION__CHECK;
        } else if (!claim_is_committed(claim)) {
            claim->verdict = (uint8_t)verdict;
            backing->pass->outdated = true;
        }
    }
}

/* Returns what that means for a hold. */
static Held__Verdict note_failure(struct core *core, struct backing *backing,
                                  const struct move *move, const struct event *event)
{
    const Step *step = move->step;
    bool is_unknown = event->outcome == OUTCOME_UNKNOWN ||
                      (event->outcome == OUTCOME_NAME_TAKEN && backing->doubts);
    backing->unsure |= is_unknown || event->outcome == OUTCOME_NAME_TAKEN;
    if (event->outcome == OUTCOME_UNKNOWN) {
        core->paths[PATH_STEP_UNKNOWN]++;
        doubt(core, backing, core->config.command_ms);
    } else if (step->action == STEP__ACTION__CREATE && !backing->doubts) {
        core->paths[PATH_NAME_TAKEN] += event->outcome == OUTCOME_NAME_TAKEN;
        names_give_up(core, step->want);
    }
    if (move->is_optional && backing->complaint.failures)
        return HELD__VERDICT__YES;
    complaint_note(core, &backing->complaint,
                   step->action == STEP__ACTION__REMOVE ? step->have->tag : step->want->tag,
                   event->text);
    core->paths[PATH_HOLD_DENIED] += move->for_hold && !is_unknown;
    backing->pass->refused |= (!move->for_hold || is_unknown) && !move->is_optional &&
                              step->action != STEP__ACTION__ATTACH_JOB;
    backing->pass->is_hopeless |= !move->for_hold && event->outcome == OUTCOME_INVALID;
    if (is_unknown && !complaint_stands(&backing->complaint))
        return HELD__VERDICT__YES;
    return event->outcome == OUTCOME_INVALID ? HELD__VERDICT__NEVER : HELD__VERDICT__DENIED;
}

static void end_pass(struct core *core, struct backing *backing)
{
    struct pass pass = *backing->pass;
    set_have(backing, pb_pack(core->arena, pass.have));
    arena_destroy(pass.arena);
    backing->pass = NULL;
    backing->due = true;
    bool goes_on = !backing->unsure && (pass.progressed || pass.outdated);
    bool tries_again =
        pass.refused && !goes_on && complaint_count(core, &backing->complaint, pass.is_hopeless);
    if (goes_on)
        advance(core, backing);
    else if (tries_again || (backing->unsure && !pass.refused))
        inventory_refresh(core);
    if (tries_again || (pass.progressed && (core->config.habits.chooses_names ||
                                            backing->entry->native_name || pass.renamed)))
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
    bool is_done = event->outcome == OUTCOME_DONE || event->outcome == OUTCOME_NEEDLESS;
    if (move->step->action != STEP__ACTION__CHECK)
        backing->trusted_poll = core->scheduler.polls + 1;
    if (move->is_optional)
        backing->passed_poll = core->scheduler.polls;
    pass->renamed |= move->is_needed_by_next;
    if (is_done)
        note_done(core, backing, move, event);
    Held__Verdict verdict = is_done ? HELD__VERDICT__YES : note_failure(core, backing, move, event);
    if (is_done || verdict != HELD__VERDICT__YES)
        note_for_claims(core, backing, move, verdict);
    pass->outdated |= core->config.policy->observes;
    if (pass->next < pass->moves.count && !pass->outdated && !backing->unsure &&
        (is_done || !move->is_needed_by_next))
        take_step(core, backing);
    else
        end_pass(core, backing);
}

static void take_look(struct core *core, struct backing *backing)
{
    struct entry *entry = backing->entry;
    adoption_review(core, entry, inventory_natives_of(core, entry->id));
    Bytes seen = natives_seen(core, entry->id);
    bool changed = backing->unsure || !pb_bytes_equal(seen, backing->have);
    if (backing->doubts && core->scheduler.seen_as_of > backing->doubts_until) {
        backing->doubts = false;
        backing->due = true;
    }
    backing->unsure = false;
    if (changed)
        set_have(backing, seen);
    if (changed && entry->claims)
        review_in_turn(core, entry); /* Its natives may have other names. */
    if (changed || backing->due || backing->relapses ||
        inventory_stranded_in(core, entry->id).count)
        reconcile(core, entry);
    if (!entry->claims && !backing->have.len && !backing->pass && !backing->doubts) {
        reconcile_discard(core, entry);
        entry->clear_until = 0;
        review_in_turn(core, entry);
    }
}

void reconcile_on_inventory(struct core *core)
{
    LIST_EACH (struct backing, backing, &core->scheduler.backed, link) {
        size_t job_count;
        if (inventory_jobs_of(core, backing->entry->id, &job_count) && job_count)
            backing->last_job_at = core->now;
        bool is_stale = reconcile_distrusts_look(core, backing->entry);
        /* What a pass believes may be from before the restart. */
        if (core->scheduler.has_restarted && is_stale)
            doubt(core, backing, 0);
        if (!is_stale)
            take_look(core, backing);
    }
}

bool reconcile_is_busy(const struct entry *entry)
{
    const struct backing *backing = entry->backing;
    return backing && (backing->pass || (!complaint_stands(&backing->complaint) &&
                                         (backing->unsure || backing->complaint.failures)));
}

bool reconcile_is_clear(struct core *core, const struct entry *entry)
{
    return !entry->has_natives || core->config.calendar_only ||
           (!entry->backing && core->scheduler.seen && !core->scheduler.error.text[0]);
}

char *reconcile_last_refusal(struct core *core, const struct entry *entry)
{
    return arena_strdup(core->arena,
                        entry->backing ? text_or_empty(entry->backing->complaint.words) : "");
}

char *reconcile_complaint(struct core *core, const struct entry *entry, const char *tag)
{
    const struct complaint *complaint = entry->backing ? &entry->backing->complaint : NULL;
    if (!complaint || !complaint_stands(complaint) ||
        !text_equal(text_or_empty(complaint->tag), tag))
        return "";
    return arena_printf(core->arena, "the scheduler refuses it: %s",
                        text_or_empty(complaint->words));
}

int64_t reconcile_last_job_at(const struct entry *entry)
{
    return entry->backing ? entry->backing->last_job_at : 0;
}
