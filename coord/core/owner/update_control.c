#include "owner/update_control.h"

#include <stdlib.h>

#include "owner/history.h"
#include "paxos/learner.h"
#include "plan/record.h"
#include "plan/update.h"
#include "runtime/deferred.h"

/* Partitions report every second. */
#define REPORT_VALID_MS 4000
#define FAILURES_NAMED_MAX 3

void update_control_take_report(struct core *core, struct owner_tasks *tasks,
                                const struct peer *from, const Message *message)
{
    struct deferred **place = &tasks->update_reports;
    while (*place && (*place)->from != from)
        place = &(*place)->next;
    struct deferred *old = *place;
    *place = old ? old->next : NULL;
    free(old);
    deferred_add(core, &tasks->update_reports, from, message, (uint64_t)core->clock->now_ms, NULL);
}

/* NULL if there is no recent one. */
static const UpdateReport *find_report(struct core *core, const struct owner_tasks *tasks,
                                       const char *partition)
{
    for (const struct deferred *item = tasks ? tasks->update_reports : NULL; item;
         item = item->next)
        if (text_equal(item->from->name, partition) &&
            core->clock->now_ms - (int64_t)item->mark < REPORT_VALID_MS)
            return ((const Message *)PB_UNPACK(core->arena, message, item->bytes))->update_report;
    return NULL;
}

static struct hostset hostset_of_name(struct arena *arena, char *node)
{
    return hostset_of_names(arena, (struct words){&node, 1});
}

static void add_hosts(struct arena *arena, char **list, struct hostset hosts)
{
    *list = hostset_fold(arena, hostset_union(arena, hostset_parse(arena, *list), hosts));
}

static void skip(struct arena *arena, UpdatePart *part, struct hostset hosts)
{
    struct hostset waiting = hostset_parse(arena, part->waiting);
    add_hosts(arena, &part->skipped, hostset_and(arena, waiting, hosts));
    part->waiting = hostset_fold(arena, hostset_minus(arena, waiting, hosts));
}

static bool is_gone(struct core *core, const char *partition)
{
    return peer_is_retired(peers_find(core, partition));
}

/* A partition speaks only of its own turns, and a late report takes none back. */
static bool take_stages(struct core *core, Record *draft, const char *partition,
                        const UpdateReport *report)
{
    bool changed = false;
    PB_EACH (Turn, seen, report, turns) {
        Turn *turn = update_turn(draft, seen->number);
        if (!turn || !text_equal(turn->partition, partition) ||
            !text_equal(turn->node, seen->node) || seen->stage <= turn->stage)
            continue;
        turn->stage = seen->stage;
        turn->why = seen->why;
        if (turn->stage == TURN__STAGE__FAILED) {
            /* Whoever released it did not know of the failure. */
            turn->is_released = false;
            history_add(core, draft, NULL, "fail",
                        arena_printf(core->arena, "%s: %s", turn->node, turn->why));
        }
        changed = true;
    }
    return changed;
}

static bool end_turns(struct core *core, Record *draft)
{
    Update *update = draft->update;
    size_t kept = 0, count = update->n_turns;
    for (size_t i = 0; i < count; i++) {
        Turn *turn = update->turns[i];
        UpdatePart *part = update_part(draft, turn->partition);
        if (part && !turn_is_over(turn) && !is_gone(core, turn->partition))
            update->turns[kept++] = turn;
        else if (part)
            add_hosts(core->arena,
                      turn->stage == TURN__STAGE__DONE                             ? &part->done
                      : turn->stage == TURN__STAGE__DECLINED && !turn->is_released ? &part->waiting
                                                                                   : &part->skipped,
                      hostset_of_name(core->arena, turn->node));
    }
    update->n_turns = kept;
    return kept < count;
}

static bool stop_if_failing(struct core *core, Record *draft)
{
    struct words failures = {0};
    PB_EACH (Turn, turn, draft->update, turns)
        if (turn->stage == TURN__STAGE__FAILED && !turn->is_released)
            words_add(core->arena, &failures,
                      arena_printf(core->arena, "%s: %s", turn->node, turn->why));
    if (draft->update->is_stopped || !failures.count ||
        failures.count < update_max_failed(draft->spec))
        return false;
    draft->update->is_stopped = true;
    draft->slots[0]->problem = arena_printf(
        core->arena, "stopped after %zu failed node%s (%s); go on with 'resv alter %s --resume'",
        failures.count, text_plural(failures.count),
        text_join(core->arena, failures.items, MIN(failures.count, FAILURES_NAMED_MAX), "; "),
        draft->id);
    history_add_event(core, draft, "degrade", NULL, draft->slots[0]->problem);
    return true;
}

static void add_turn(struct core *core, Update *update, char *partition, char *node)
{
    Turn *turn = PB_NEW(core->arena, turn);
    turn->number = ++update->last_turn;
    turn->partition = partition;
    turn->node = node;
    PB_ADD(core->arena, update, turns, turn);
}

/* What one partition could take next. */
struct candidates {
    UpdatePart *part;
    struct words ready;
    struct hostset waiting;
    size_t turn_count;
};

/* Returns the one with the fewest turns, so that a partition that fails holds up the least. NULL if
 * none has a node ready. */
static struct candidates *next_to_serve(struct candidates *all, size_t count)
{
    struct candidates *best = NULL;
    for (struct candidates *each = all; each < all + count; each++)
        if (each->ready.count && (!best || each->turn_count < best->turn_count))
            best = each;
    return best;
}

static bool grant_turns(struct core *core, const struct owner_tasks *tasks, Record *draft)
{
    struct arena *arena = core->arena;
    Update *update = draft->update;
    uint64_t before = update->last_turn;
    if (update->is_stopped || update->n_turns >= draft->spec->rolling)
        return false;
    struct candidates *all = ARENA_ARRAY(arena, struct candidates, update->n_parts);
    for (size_t i = 0; i < update->n_parts; i++) {
        UpdatePart *part = update->parts[i];
        const UpdateReport *report =
            is_gone(core, part->partition) ? NULL : find_report(core, tasks, part->partition);
        all[i] = (struct candidates){part, report ? PB_WORDS(report, ready) : (struct words){0},
                                     hostset_parse(arena, part->waiting)};
        PB_EACH (Turn, turn, update, turns)
            all[i].turn_count += text_equal(turn->partition, part->partition);
    }
    for (struct candidates *next;
         update->n_turns < draft->spec->rolling && (next = next_to_serve(all, update->n_parts));) {
        char *node = *next->ready.items++;
        next->ready.count--;
        if (!hostset_and(arena, next->waiting, hostset_of_name(arena, node)).count)
            continue;
        next->waiting = hostset_minus(arena, next->waiting, hostset_of_name(arena, node));
        next->turn_count++;
        add_turn(core, update, next->part->partition, node);
    }
    for (size_t i = 0; update->last_turn > before && i < update->n_parts; i++)
        all[i].part->waiting = hostset_fold(arena, all[i].waiting);
    return update->last_turn > before;
}

/* Nodes that are out of service are given up only now, since they might have come back. */
static bool end_if_complete(struct core *core, const struct owner_tasks *tasks, Record *draft)
{
    Slot *slot = draft->slots[0];
    if (draft->update->is_stopped || core->clock->passed <= slot->start)
        return false;
    PB_EACH (Turn, turn, draft->update, turns)
        if (turn->stage != TURN__STAGE__FAILED || turn->is_released)
            return false;
    PB_EACH (UpdatePart, part, draft->update, parts) {
        const UpdateReport *report = find_report(core, tasks, part->partition);
        if (part->waiting[0] && !is_gone(core, part->partition) &&
            !(report && report->has_only_unusable))
            return false;
    }
    PB_EACH (UpdatePart, part, draft->update, parts)
        skip(core->arena, part, hostset_parse(core->arena, part->waiting));
    slot->end = core->clock->passed;
    draft->revision++;
    return true;
}

bool update_control_advance(struct core *core, const struct owner_tasks *tasks, Record *draft,
                            bool will_write)
{
    if (!update_is_running(draft, core->clock->passed))
        return false;
    bool changed = false;
    PB_EACH (UpdatePart, part, draft->update, parts) {
        const UpdateReport *report = find_report(core, tasks, part->partition);
        changed |= report && take_stages(core, draft, part->partition, report);
    }
    changed |= end_turns(core, draft);
    if (stop_if_failing(core, draft)) {
        path_note_if(core, PATH_UPDATE_STOPPED, will_write);
        changed = true;
    }
    changed |= grant_turns(core, tasks, draft);
    return end_if_complete(core, tasks, draft) || changed;
}

static bool has_work(const Record *record, const UpdatePart *part)
{
    bool found = part->waiting[0];
    PB_EACH (Turn, turn, record->update, turns)
        found |= text_equal(turn->partition, part->partition);
    return found;
}

void update_control_review(struct core *core, struct entry *entry, const Record *record,
                           struct wake *wake)
{
    if (!update_is_running(record, core->clock->passed))
        return;
    struct owner_tasks *tasks = owner_tasks_of(entry);
    if (core->clock->now_ms >= tasks->update_push_at) {
        PB_EACH (UpdatePart, part, record->update, parts)
            if (has_work(record, part) && !find_report(core, tasks, part->partition))
                learner_send_newest(core, entry, peers_find(core, part->partition));
        tasks->update_push_at = core->clock->now_ms + REPORT_VALID_MS / 2;
    }
    wake_at(wake, tasks->update_push_at);
}

static void release(struct core *core, const Share *share, Record *draft)
{
    struct hostset hosts = hostset_parse(core->arena, share->hosts);
    PB_EACH (UpdatePart, part, draft->update, parts)
        if (!share->partition[0] || text_equal(share->partition, part->partition))
            skip(core->arena, part, hosts);
    PB_EACH (Turn, turn, draft->update, turns)
        if (!share->partition[0] || text_equal(share->partition, turn->partition))
            turn->is_released |=
                hostset_and(core->arena, hosts, hostset_of_name(core->arena, turn->node)).count > 0;
}

/* A failed node keeps its place among those that are out, and begins again under a new number. */
static void resume(Record *draft)
{
    draft->update->is_stopped = false;
    PB_EACH (Slot, slot, draft, slots)
        slot->problem = "";
    PB_EACH (Turn, turn, draft->update, turns) {
        if (turn->stage != TURN__STAGE__FAILED || turn->is_released)
            continue;
        turn->number = ++draft->update->last_turn;
        turn->stage = TURN__STAGE__DRAINING;
        turn->why = "";
    }
}

void update_control_amend(struct core *core, const Alter *alter, Record *draft)
{
    PB_EACH (Share, share, alter, release)
        release(core, share, draft);
    if (alter->resumes)
        resume(draft);
}
