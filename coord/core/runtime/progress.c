#include "runtime/progress.h"

#include "runtime/persist.h"
#include "runtime/state.h"

/* What is seen of others is saved with the next write, or after this long. */
#define SAVE_MS 10000

/* A new branch's number is up to this much higher than the last, at random. */
#define BRANCH_STEP_MAX 65536

static void save_ends(struct core *core)
{
    const struct own_progress *own = &core->runtime->progress;
    StoredRuns *stored = PB_NEW(core->arena, stored_runs);
    for (size_t i = 0; i < own->count; i++)
        PB_ADD(core->arena, stored, ends, progress_message(core->arena, own->ends[i]));
    persist_item(core, RUNS_KEY, "", stored, URGENT);
}

static void add_end(struct own_progress *own, struct progress end)
{
    if (own->count == BRANCHES_KEPT)
        memmove(own->ends, own->ends + 1, --own->count * sizeof *own->ends);
    own->ends[own->count++] = end;
}

uint64_t progress_branch_off(struct core *core)
{
    struct progress end = progress_of(core->identity);
    add_end(&core->runtime->progress, end);
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        state->asked = end;
    save_ends(core);
    return core->runtime->identity.branch =
               end.branch + (uint64_t)random_draw_between(core, 1, BRANCH_STEP_MAX);
}

void progress_begin_run(struct core *core)
{
    struct own_progress *own = &core->runtime->progress;
    own->begun = own->synced = progress_of(core->identity);
}

void progress_start_over(struct core *core)
{
    struct own_progress *own = &core->runtime->progress;
    bool had_ends = own->count > 0;
    own->count = 0;
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        state->asked = (struct progress){0};
    progress_begin_run(core);
    if (had_ends)
        save_ends(core);
}

/* How much of that branch this store has. What is older than all the branches that are kept cannot
 * be checked, and is taken on trust. */
static bool find_end(const struct core *core, struct progress seen, struct progress *end)
{
    const struct own_progress *own = &core->runtime->progress;
    for (size_t i = 0; i <= own->count; i++) {
        *end = i < own->count ? own->ends[i] : own->synced;
        if (end->branch == seen.branch)
            return true;
    }
    *end = seen;
    return seen.branch < (own->count ? own->ends[0] : own->synced).branch;
}

bool progress_is_behind(struct core *core, const struct peer *from, const Envelope *envelope)
{
    struct progress seen = {envelope->seen->branch, envelope->seen->writes}, end;
    if (!find_end(core, seen, &end) || seen.writes > end.writes)
        return true;
    bool is_current = seen.branch == progress_of(core->identity).branch;
    peer_state_of(from)->asked = is_current ? (struct progress){0} : end;
    return false;
}

static void save_seen(struct core *core, struct timer *timer)
{
    (void)timer;
    if (!list_is_empty(&core->runtime->unsaved.peers))
        barrier_note_write(core, LAZY);
}

enum sender_store progress_check_sender(struct core *core, const struct peer *from,
                                        const Envelope *envelope)
{
    struct peer_state *state = peer_state_of(from);
    struct progress *seen = &state->seen;
    if (envelope->protocol < PROTOCOL_WITH_QUEUES)
        return SENDER_IS_CURRENT;
    uint64_t branch = MAX(envelope->run, envelope->branch);
    if (branch == seen->branch && envelope->writes <= seen->writes)
        return envelope->writes < seen->writes ? SENDER_MAY_BE_LATE : SENDER_IS_CURRENT;
    bool goes_on = branch > seen->branch && envelope->contains->branch == seen->branch &&
                   envelope->contains->writes >= seen->writes;
    if (seen->branch && envelope->incarnation == from->incarnation && branch != seen->branch &&
        !goes_on)
        return SENDER_IS_UNPROVEN;
    *seen = (struct progress){branch, envelope->writes};
    list_append(&core->runtime->unsaved.peers, &state->unsaved);
    if (!timer_is_set(&core->runtime->progress.save_timer))
        timer_set(core, &core->runtime->progress.save_timer, SAVE_MS, save_seen);
    return SENDER_IS_CURRENT;
}

bool progress_load(struct core *core, const char *name, Bytes value)
{
    const StoredRuns *stored = PB_UNPACK(core->arena, stored_runs, value);
    if (!stored || name[0])
        return false;
    PB_EACH (Progress, end, stored, ends)
        add_end(&core->runtime->progress, (struct progress){end->branch, end->writes});
    return true;
}
