#include "runtime/progress.h"

#include "runtime/persist.h"
#include "runtime/state.h"

/* What is seen of others is saved with the next write, or after this long. */
#define SAVE_MS 10000

static void save_runs(struct core *core)
{
    const struct own_progress *own = &core->runtime->progress;
    StoredRuns *stored = PB_NEW(core->arena, stored_runs);
    for (size_t i = 0; i < own->count; i++)
        PB_ADD(core->arena, stored, ends, progress_message(core->arena, own->ends[i]));
    persist_item(core, RUNS_KEY, "", stored, URGENT);
}

static void add_run(struct own_progress *own, struct progress end)
{
    if (own->count == RUNS_KEPT)
        memmove(own->ends, own->ends + 1, --own->count * sizeof *own->ends);
    own->ends[own->count++] = end;
}

void progress_end_run(struct core *core)
{
    struct own_progress *own = &core->runtime->progress;
    add_run(own, (struct progress){core->identity->run, core->identity->writes});
    own->synced_writes = core->identity->writes;
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        state->asked = own->ends[own->count - 1];
    save_runs(core);
}

void progress_start_over(struct core *core)
{
    struct own_progress *own = &core->runtime->progress;
    bool had_runs = own->count > 0;
    own->count = 0;
    for (struct peer_state *state = core->runtime->peers; state; state = state->hh.next)
        state->asked = (struct progress){0};
    if (had_runs)
        save_runs(core);
}

/* What is older than all the runs that are kept cannot be checked, and is taken on trust. */
static bool contains(const struct core *core, struct progress seen)
{
    const struct own_progress *own = &core->runtime->progress;
    if (seen.run == core->identity->run)
        return seen.writes <= own->synced_writes;
    for (size_t i = 0; i < own->count; i++)
        if (seen.run == own->ends[i].run)
            return seen.writes <= own->ends[i].writes;
    return seen.run < (own->count ? own->ends[0].run : core->identity->run);
}

bool progress_is_behind(struct core *core, const struct peer *from, const Envelope *envelope)
{
    struct progress seen = {envelope->seen->run, envelope->seen->writes};
    if (!contains(core, seen))
        return true;
    peer_state_of(from)->asked = seen.run == core->identity->run ? (struct progress){0} : seen;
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
    if (envelope->run == seen->run && envelope->writes <= seen->writes)
        return envelope->writes < seen->writes ? SENDER_MAY_BE_LATE : SENDER_IS_CURRENT;
    bool goes_on = envelope->run > seen->run && envelope->contains->run == seen->run &&
                   envelope->contains->writes >= seen->writes;
    if (seen->run && envelope->incarnation == from->incarnation && envelope->run != seen->run &&
        !goes_on)
        return SENDER_IS_UNPROVEN;
    *seen = (struct progress){envelope->run, envelope->writes};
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
        add_run(&core->runtime->progress, (struct progress){end->run, end->writes});
    return true;
}
