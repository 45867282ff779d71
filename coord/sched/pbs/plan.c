#include "sched/pbs/plan.h"

#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "plan/native.h"
#include "sched/pbs/planner.h"

/* Linux allows an argument 128 KiB. */
#define SELECT_BYTES_MAX 100000
#define PARKING_START INT64_C(4102441200) /* the last hour of 2099 */

bool planner_has_failed(struct planner *planner, const char *key)
{
    if (!words_have(planner->goal->failed.items, planner->goal->failed.count, key))
        return false;
    planner->problem = pb_text(planner->goal->last_failure);
    return true;
}

bool planner_is_piece(struct arena *arena, const struct pbs_reservation *item, const char *tag,
                      const Native *known)
{
    bool is_listed = item->is_own && !item->rule[0] &&
                     text_equal(text_replace(arena, item->name, PBS_PARKED, ""), tag);
    PB_EACH (Piece, piece, known, pieces)
        is_listed |= text_equal(piece->name, item->queue);
    return is_listed;
}

static void add(struct planner *planner, const char *word)
{
    words_add(planner->arena, &planner->move.argv, word);
}

/* Begins a command, unless the same one has failed before. Spaces separate the `words`. */
static bool attempt(struct planner *planner, const char *subject, const char *words)
{
    char *key = arena_printf(planner->arena, "%s %s", words, subject);
    if (planner_has_failed(planner, key))
        return false;
    planner->move = (struct pbs_move){
        .kind = PBS_RUN, .argv = text_split(planner->arena, words, " "), .key = key};
    return true;
}

/* Begins a pbs_rsub, with the mark that tells this site's reservations from another's. */
static bool attempt_new(struct planner *planner, const char *subject, const char *suffix)
{
    const char *site = planner->goal->server->site;
    return attempt(planner, subject,
                   arena_printf(planner->arena, "pbs_rsub -N %s%s%s%s", planner->tag, suffix,
                                site[0] ? " -W Account_Name=" PBS_SITE_MARK : "", site));
}

static void add_time(struct planner *planner, const char *flag, int64_t moment)
{
    char text[32];
    struct tm fields;
    strftime(text, sizeof text, "%Y%m%d%H%M.%S", gmtime_r(&(time_t){moment}, &fields));
    add(planner, flag);
    add(planner, arena_strdup(planner->arena, text));
}

static void add_wait(struct planner *planner, int sign)
{
    add(planner, "-I");
    add(planner, arena_printf(planner->arena, "%d", sign * planner->goal->wait_seconds));
}

static bool shares_hosts(struct arena *arena, struct words a, struct words b)
{
    return hostlist_subtract(arena, a, b).count < a.count;
}

/* PBS's maintenance takes hosts even from a reservation that ends or starts at the same second, so
 * a second is left between them. */
static void choose_window(const struct planner *planner, struct words hosts, int64_t *start,
                          int64_t *end)
{
    const Native *want = planner->want;
    *start = want->start;
    *end = want->end;
    for (size_t i = 0; want->maintenance && i < planner->listing->count; i++) {
        const struct pbs_reservation *other = &planner->listing->items[i];
        if (other->maintenance || (other->end != want->start && other->start != want->end) ||
            !shares_hosts(planner->arena, hosts, other->hosts))
            continue;
        *start = other->end == want->start ? want->start + 1 : *start;
        *end = other->start == want->end ? want->end - 1 : *end;
    }
    *start = MAX(*start, planner->goal->now + planner->goal->margin);
}

static bool set_users(struct planner *planner, const struct piece *piece, struct words users)
{
    char *list = text_join(planner->arena, users.items, users.count, ",");
    if (text_equal(
            list, text_join(planner->arena, piece->is->users.items, piece->is->users.count, ",")) ||
        !attempt(planner, piece->is->id, "pbs_ralter -U"))
        return false;
    add(planner, list);
    add(planner, piece->is->id);
    return true;
}

static bool delete (struct planner *planner, const struct piece *piece)
{
    if (!attempt(planner, piece->is->id, "pbs_rdel"))
        return false;
    add(planner, piece->is->id);
    return true;
}

/* Deleting a reservation kills its jobs. So it is closed first, and then emptied into `queue`, or
 * failing that into the server's default one. */
static bool dissolve(struct planner *planner, const struct piece *piece, const char *queue)
{
    const struct pbs_server *server = planner->goal->server;
    if (piece->is->substate == PBS_UNCONFIRMED)
        return delete (planner, piece);
    if (set_users(planner, piece, (struct words){(char **)&server->user, 1}) ||
        planner_list_jobs(planner))
        return true;
    if (planner_move_jobs(planner, piece->is->queued, piece->is->queued_count, queue) ||
        planner_move_jobs(planner, piece->is->queued, piece->is->queued_count,
                          server->default_queue))
        return true;
    if (!piece->is->queued_count && !piece->is->running)
        return delete (planner, piece);
    planner->problem =
        arena_printf(planner->arena,
                     piece->is->running ? "%s still runs jobs, which PBS cannot take out of it"
                                        : "the jobs of %s cannot be moved to another queue",
                     piece->is->queue);
    return false;
}

/* A reservation that cannot be altered is deleted and made again. Meanwhile its queued jobs wait in
 * one that never starts. */
static bool remake(struct planner *planner, const struct piece *piece)
{
    if (planner_list_jobs(planner))
        return true;
    if (piece->is->running) {
        planner->problem = arena_printf(
            planner->arena, "PBS cannot alter %s, and it cannot be made again while it runs jobs",
            piece->is->queue);
        return false;
    }
    for (size_t i = 0; i < planner->count; i++)
        if (planner->pieces[i].parked)
            return dissolve(planner, piece, planner->pieces[i].is->queue);
    if (!piece->is->queued_count)
        return dissolve(planner, piece, "");
    if (!attempt_new(planner, "", PBS_PARKED))
        return false;
    add_time(planner, "-R", PARKING_START);
    add_time(planner, "-E", PARKING_START + 60);
    add(planner, "--hosts");
    add(planner, piece->keep.count ? piece->keep.items[0] : planner->goal->hosts.items[0]);
    return true;
}

static bool shrink(struct planner *planner, const struct piece *piece)
{
    const struct pbs_reservation *is = piece->is;
    struct words gone = hostlist_subtract(planner->arena, is->hosts, piece->keep), chunks = {0};
    if (!gone.count)
        return false;
    /* If a reservation shrinks in the second of its start, PBS never frees the CPUs of the removed
     * hosts. */
    if (llabs(is->start - planner->goal->now) <= 1) {
        planner->move = (struct pbs_move){.kind = PBS_WAIT};
        return true;
    }
    /* PBS never answers a change to the select of a reservation that is in conflict. */
    if (!is->chunk_hosts.count || is->substate == PBS_IN_CONFLICT ||
        !attempt(planner, is->id, "pbs_ralter -l"))
        return remake(planner, piece);
    for (size_t i = 0; i < is->chunks.count; i++)
        if (!words_have(gone.items, gone.count, is->chunk_hosts.items[i]))
            words_add(planner->arena, &chunks, is->chunks.items[i]);
    add(planner, arena_printf(planner->arena, "select=%s",
                              text_join(planner->arena, chunks.items, chunks.count, "+")));
    add_wait(planner, 1);
    add(planner, is->id);
    return true;
}

/* PBS denies a new end while a job has a host to itself, or a host is down or, in maintenance,
 * still busy. Force would also book over other reservations, which only maintenance may. */
static bool may_force_end(const struct planner *planner, const struct piece *piece)
{
    const struct pbs_reservation *is = piece->is;
    if (!planner->goal->server->is_manager || is->start > planner->goal->now ||
        is->substate == PBS_IN_CONFLICT)
        return false;
    for (size_t i = 0; !is->maintenance && i < planner->listing->count; i++) {
        const struct pbs_reservation *other = &planner->listing->items[i];
        if (other != is && other->end > is->end && other->start < planner->want->end &&
            shares_hosts(planner->arena, is->hosts, other->hosts))
            return false;
    }
    return true;
}

static bool shift(struct planner *planner, const struct piece *piece)
{
    Native have = {.start = piece->is->start, .end = piece->is->end, .approximate = true};
    bool starts_well = native_starts_as(&have, planner->want, planner->goal->now);
    int64_t start, end;
    if (starts_well && native_ends_as(&have, planner->want))
        return false;
    /* PBS alters no reservation that has lost a host, and gives no new start to one that has
     * started. */
    if (!attempt(planner, piece->is->id, "pbs_ralter") &&
        !(starts_well && may_force_end(planner, piece) &&
          attempt(planner, piece->is->id, "pbs_ralter -W force")))
        return (piece->is->substate >= PBS_DEGRADED ||
                (have.start <= planner->goal->now ? !starts_well : piece->is->maintenance)) &&
               remake(planner, piece);
    choose_window(planner, piece->keep, &start, &end);
    if (!starts_well)
        add_time(planner, "-R", start);
    add_time(planner, "-E", end);
    add_wait(planner, 1);
    add(planner, piece->is->id);
    return true;
}

/* A hold needs all its hosts. A committed reservation takes those that PBS can give. */
static struct words bookable(struct planner *planner)
{
    const Native *want = planner->want;
    struct words hosts = {0};
    bool is_partial = planner->goal->users.count && !want->maintenance;
    for (size_t i = 0; i < planner->missing.count; i++) {
        const struct pbs_host *host =
            pbs_find_host(planner->goal->server, planner->missing.items[i]);
        if (host && (host->bookable || !is_partial))
            words_add(planner->arena, &hosts, host->name);
    }
    for (size_t i = 0; is_partial && i < planner->listing->count; i++) {
        const struct pbs_reservation *other = &planner->listing->items[i];
        if (other->start < want->end && !(want->amount[0] && other->amount[0]) &&
            other->end > MAX(want->start, planner->goal->now + planner->goal->margin))
            hosts = hostlist_subtract(planner->arena, hosts, other->hosts);
    }
    struct words lacking = hostlist_subtract(planner->arena, planner->missing, hosts);
    if (lacking.count)
        planner->problem = arena_printf(planner->arena, "PBS cannot book %.100s",
                                        hostlist_fold(planner->arena, lacking, HOSTLIST_SHORT));
    return hosts;
}

/* One piece has all the licences. NULL if none has any. */
static const struct piece *piece_with_licenses(const struct planner *planner)
{
    for (size_t i = 0; i < planner->count; i++)
        if (planner->pieces[i].is->licenses[0])
            return &planner->pieces[i];
    return NULL;
}

/* pbs_ralter changes neither what a chunk has nor a server's resource. The piece with the licences
 * must be gone before another can have them. */
bool planner_needs_remaking(const struct planner *planner, const struct piece *piece)
{
    const Native *want = planner->want, *have = planner->goal->op->have;
    const struct pbs_reservation *is = piece->is;
    if (piece->parked || is->substate == PBS_UNCONFIRMED)
        return false;
    /* Under maintenance PBS no longer shows what it had. */
    if (piece->keep.count && (want->amount[0] || have->amount[0]) &&
        is->substate != PBS_IN_CONFLICT &&
        (!is->is_even ||
         !native_has_amount(planner->arena, &(Native){.amount = is->amount, .approximate = true},
                            want)))
        return true;
    if (!want->licenses[0] && !have->licenses[0])
        return false;
    if (is->licenses[0])
        return !piece->keep.count || !text_equal(is->licenses, want->licenses);
    return want->licenses[0] && piece->keep.count && !planner->missing.count &&
           !piece_with_licenses(planner);
}

/* A piece can only have hosts of one of PBS's schedulers. */
static bool grow(struct planner *planner)
{
    struct words hosts = bookable(planner), taken = {0};
    struct text select = {.arena = planner->arena};
    const struct pbs_host *first =
        hosts.count ? pbs_find_host(planner->goal->server, hosts.items[0]) : NULL;
    if (!first || !attempt_new(planner, first->name, ""))
        return false;
    for (size_t i = 0; i < hosts.count && select.length < SELECT_BYTES_MAX; i++) {
        const struct pbs_host *host = pbs_find_host(planner->goal->server, hosts.items[i]);
        if (!text_equal(host->scheduler, first->scheduler))
            continue;
        text_addf(
            &select, "%s1:host=%s:%s", taken.count ? "+" : "select=", host->name,
            pbs_chunk_for(planner->arena, planner->goal->server, host, planner->want->amount));
        words_add(planner->arena, &taken, host->name);
    }
    int64_t start, end;
    choose_window(planner, taken, &start, &end);
    add_time(planner, "-R", start);
    add_time(planner, "-E", MAX(end, start + 1));
    if (planner->want->maintenance) {
        add(planner, "--hosts");
        words_add_copies(planner->arena, &planner->move.argv, taken);
        return true;
    }
    const char *rest[] = {"-l", select.bytes,
                          "-l", planner->want->amount[0] ? "place=free:shared" : "place=exclhost",
                          "-m", "n"};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        add(planner, rest[i]);
    if (planner->want->licenses[0] && !piece_with_licenses(planner)) {
        add(planner, "-l");
        add(planner, text_replace(planner->arena, planner->want->licenses, ":", "="));
    }
    add_wait(planner, -1);
    return true;
}

/* Returns whether PBS is still confirming or deleting a piece. */
static bool find_pieces(struct planner *planner)
{
    bool is_busy = false;
    planner->missing = planner->goal->hosts;
    for (size_t i = 0; i < planner->listing->count; i++) {
        const struct pbs_reservation *item = &planner->listing->items[i];
        if (!planner_is_piece(planner->arena, item, planner->tag, planner->goal->op->have))
            continue;
        struct piece piece = {item, {0}, strstr(item->name, PBS_PARKED) != NULL};
        /* pbs_rsub itself confirms maintenance, so one that it has left unconfirmed stays so. */
        bool is_unconfirmed = item->substate == PBS_UNCONFIRMED;
        is_busy |= item->leaving || item->substate == PBS_BEING_ALTERED ||
                   (is_unconfirmed && !item->maintenance && planner->goal->hosts.count);
        if (!piece.parked && !is_unconfirmed &&
            item->maintenance == (planner->want->maintenance != 0)) {
            struct words rest = hostlist_subtract(planner->arena, planner->missing, item->hosts);
            piece.keep = hostlist_subtract(planner->arena, planner->missing, rest);
            planner->missing = rest;
        }
        piece.parked &= !is_unconfirmed;
        ARENA_PUSH(planner->arena, planner->pieces, planner->count, piece);
    }
    return is_busy;
}

static bool choose(struct planner *planner, struct words *queues)
{
    const struct piece *end = planner->pieces ? planner->pieces + planner->count : NULL,
                       *largest = NULL;
    bool removes = planner->goal->op->action == NATIVE_OP__ACTION__REMOVE;
    if (removes && planner->goal->op->spares_jobs && planner_spare_jobs(planner))
        return true;
    for (const struct piece *piece = planner->pieces; piece != end; piece++) {
        if (planner->goal->hosts.count && planner_needs_remaking(planner, piece) &&
            remake(planner, piece))
            return true;
        if (!piece->keep.count)
            continue;
        if (shrink(planner, piece) || shift(planner, piece))
            return true;
        words_add(planner->arena, queues, piece->is->queue);
        largest = largest && largest->keep.count >= piece->keep.count ? largest : piece;
    }
    if (grow(planner))
        return true;
    for (const struct piece *piece = planner->pieces; piece != end; piece++)
        if (piece->keep.count && planner->goal->users.count &&
            set_users(planner, piece, planner->goal->users))
            return true;
    for (const struct piece *piece = planner->pieces; piece != end; piece++) {
        if (piece->keep.count || (!largest && !removes && piece->is->substate != PBS_UNCONFIRMED))
            continue;
        if (removes && planner->goal->op->job_policy == JOB_POLICY__CANCEL &&
                    !planner->goal->op->spares_jobs
                ? delete (planner, piece)
                : dissolve(planner, piece, largest ? largest->is->queue : ""))
            return true;
    }
    return false;
}

struct pbs_move pbs_plan(struct arena *arena, const struct pbs_goal *goal,
                         const struct pbs_listing *listing)
{
    const NativeOp *op = goal->op;
    bool makes = op->action == NATIVE_OP__ACTION__CREATE || op->action == NATIVE_OP__ACTION__UPDATE;
    struct planner planner = {arena, goal, listing, makes ? op->want->tag : op->have->tag,
                              .want = op->want};
    struct words queues = {0};
    bool is_busy = find_pieces(&planner);
    if (op->action == NATIVE_OP__ACTION__CHECK) {
        planner_check(&planner);
    } else if (op->action == NATIVE_OP__ACTION__PASS_JOBS) {
        if (planner_pass_jobs(&planner))
            return planner.move;
    } else if (is_busy) {
        return (struct pbs_move){.kind = PBS_WAIT};
    } else if (choose(&planner, &queues)) {
        return planner.move;
    }
    return (struct pbs_move){planner.problem ? PBS_REFUSE : PBS_DONE,
                             .text = planner.problem
                                         ? planner.problem
                                         : text_join(arena, queues.items, queues.count, ",")};
}
