/* The commands that concern the jobs in a native's pieces. */
#include "base/hostlist.h"
#include "plan/native.h"
#include "sched/pbs/planner.h"

#define JOBS_PER_COMMAND 200

static bool list(struct planner *planner, enum pbs_depth depth)
{
    if (planner->listing->depth >= depth)
        return false;
    planner->move = (struct pbs_move){.kind = PBS_LIST, .depth = depth};
    return true;
}

bool planner_list_jobs(struct planner *planner)
{
    return list(planner, PBS_JOB_STATES);
}

bool planner_move_jobs(struct planner *planner, const struct pbs_queued *jobs, size_t count,
                       const char *queue)
{
    struct arena *arena = planner->arena;
    struct pbs_move move = {.kind = PBS_RUN, .key = arena_printf(arena, "qmove %s", queue)};
    move.argv = text_split(arena, move.key, " ");
    for (size_t i = 0; queue[0] && i < count && move.job_count < JOBS_PER_COMMAND; i++) {
        if (planner_has_failed(planner, arena_printf(arena, "%s %s", move.key, jobs[i].id)))
            continue;
        words_add(arena, &move.argv, jobs[i].id);
        move.job_count++;
    }
    planner->move = move;
    return move.job_count > 0;
}

bool planner_spare_jobs(struct planner *planner)
{
    if (planner->count && planner_list_jobs(planner))
        return true;
    for (size_t i = 0; i < planner->count; i++) {
        const struct pbs_reservation *is = planner->pieces[i].is;
        if (!is->queued_count && !is->running)
            continue;
        planner->move =
            (struct pbs_move){.kind = PBS_REFUSE,
                              .text = arena_printf(planner->arena, "%s still has jobs", is->queue)};
        return true;
    }
    return false;
}

/* The largest that has the hosts which the job names, or else the largest. */
static const struct pbs_reservation *piece_for(struct arena *arena, const struct pbs_queued *job,
                                               const struct pbs_reservation **pieces, size_t count)
{
    const struct pbs_reservation *best = NULL;
    bool best_fits = false;
    for (size_t i = 0; i < count; i++) {
        bool fits = pieces[i]->hosts.count >= job->node_count &&
                    !hostlist_subtract(arena, job->hosts, pieces[i]->hosts).count;
        if (!best || fits > best_fits ||
            (fits == best_fits && pieces[i]->hosts.count > best->hosts.count)) {
            best = pieces[i];
            best_fits = fits;
        }
    }
    return best;
}

bool planner_pass_jobs(struct planner *planner)
{
    struct arena *arena = planner->arena;
    const struct pbs_reservation **targets = NULL;
    size_t count = 0;
    for (size_t i = 0; i < planner->listing->count; i++) {
        const struct pbs_reservation *item = &planner->listing->items[i];
        if (planner_is_piece(arena, item, planner->want->tag, planner->want) && !item->leaving &&
            item->substate != PBS_UNCONFIRMED && !strstr(item->name, PBS_PARKED))
            ARENA_PUSH(arena, targets, count, item);
    }
    if (!count) {
        planner->problem =
            arena_printf(arena, "PBS has no %s to take the jobs", planner->want->tag);
        return false;
    }
    if (planner->count && list(planner, count > 1 ? PBS_JOB_DETAILS : PBS_JOB_STATES))
        return true;
    for (size_t target = 0; target < count; target++) {
        struct pbs_queued *jobs = NULL;
        size_t job_count = 0;
        for (size_t i = 0; i < planner->count; i++) {
            const struct pbs_reservation *from = planner->pieces[i].is;
            for (size_t k = 0; from != targets[target] && k < from->queued_count; k++)
                if (piece_for(arena, &from->queued[k], targets, count) == targets[target])
                    ARENA_PUSH(arena, jobs, job_count, from->queued[k]);
        }
        if (planner_move_jobs(planner, jobs, job_count, targets[target]->queue))
            return true;
    }
    return false;
}

bool pbs_check_needs_jobs(struct arena *arena, const struct pbs_goal *goal)
{
    const Native *have = goal->op->have, *want = goal->op->want;
    return have->tag[0] && !have->maintenance && have->start <= goal->now &&
           (want->end > have->end || !native_has_amount(arena, have, want) ||
            !text_equal(have->licenses, want->licenses) ||
            hostlist_subtract(arena, hostlist_names(arena, have->nodes), goal->hosts).count);
}

void planner_check(struct planner *planner)
{
    for (size_t i = 0; i < planner->count; i++) {
        const struct piece *piece = &planner->pieces[i];
        bool extends = planner->want->end > piece->is->end;
        if (piece->is->running && planner_needs_remaking(planner, piece))
            planner->problem =
                arena_printf(planner->arena,
                             "PBS cannot change the share or the licences of %s while jobs run in "
                             "it; wait for them, or book a second reservation",
                             piece->is->queue);
        if (piece->is->exclusive_job && piece->keep.count &&
            (extends || piece->keep.count < piece->is->hosts.count))
            planner->problem = arena_printf(
                planner->arena,
                "PBS cannot %s %s while job %s runs in it with place=excl; wait until that job has "
                "ended, or end it with qdel",
                extends ? "extend" : "take hosts from", piece->is->queue, piece->is->exclusive_job);
    }
}
