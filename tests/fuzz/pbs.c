/* What PBS's commands print, and a job's #PBS lines. The input is all of these, with a zero byte
 * between each and the next. */
#include "cli/submit/batch.h"
#include "cli/submit/pbs/qsub_options.h"
#include "fuzz.h"
#include "sched/pbs/plan.h"

enum section {
    RESERVATIONS,
    SHIFTED,
    JOBS,
    LINES,
    RUNNING,
    SERVER,
    NODES,
    SCRIPT,
    PART_COUNT
};

static void plan_each_step(struct arena *arena, const struct pbs_server *server,
                           const struct pbs_listing *listing, const Inventory *inventory)
{
    static const NativeOp__Action actions[] = {NATIVE_OP__ACTION__UPDATE, NATIVE_OP__ACTION__REMOVE,
                                               NATIVE_OP__ACTION__CHECK,
                                               NATIVE_OP__ACTION__PASS_JOBS};
    for (size_t i = 0; inventory->n_natives && i < COUNT_OF(actions); i++) {
        NativeOp *op = PB_NEW(arena, native_op);
        op->action = actions[i];
        op->have = inventory->natives[0];
        op->want = inventory->natives[inventory->n_natives - 1];
        struct pbs_goal goal = {op, server, .now = op->have->start};
        if (server->hosts)
            words_add(arena, &goal.hosts, server->hosts->name);
        struct pbs_move move = pbs_plan(arena, &goal, listing);
        INVARIANT(move.kind != PBS_RUN || move.argv.count > move.job_count);
    }
}

/* It goes on after a part that cannot be read, so that each reader gets its share. */
static void read_poll(struct arena *arena, struct pbs_server *server, char *const *parts)
{
    struct error error;
    struct pbs_listing *listing = ARENA_NEW(arena, struct pbs_listing);
    struct pbs_job_lines lines = {0};
    Inventory *inventory = PB_NEW(arena, inventory);
    listing->depth = PBS_EVERYTHING;
    pbs_read_server(arena, server, parts[SERVER], &error);
    pbs_why_barred(arena, server, "ana");
    if (!pbs_read_nodes(arena, server, parts[NODES], inventory, &error))
        return;
    bool doubts = pbs_may_hold_forgeries(arena, server, parts[RESERVATIONS]);
    pbs_read_reservations(arena, server, parts[RESERVATIONS],
                          doubts || parts[SHIFTED][0] ? parts[SHIFTED] : NULL, listing, &error);
    pbs_read_job_lines(arena, server, parts[LINES], &lines, &error);
    pbs_count_jobs(arena, lines, listing);
    pbs_jobs_of_interest(arena, server, lines, listing, parts[RUNNING]);
    pbs_read_jobs(arena, arena, server, parts[JOBS], listing, &error);
    pbs_describe(arena, listing, PB_NEW(arena, inventory), inventory);
    plan_each_step(arena, server, listing, inventory);
    pbs_read_dedicated_time(arena, parts[SCRIPT], inventory);
    /* The core packs what it is given, and must be able to unpack it. */
    INVARIANT(PB_UNPACK(arena, inventory, pb_pack(arena, inventory)) != NULL);
}

static void read_history(struct arena *arena, const struct pbs_server *server, char *const *parts)
{
    JobHistory *history = PB_NEW(arena, job_history);
    pbs_selected_jobs(arena, server, parts[RUNNING]);
    pbs_read_ended_jobs(arena, arena, server, parts[JOBS], history, &(struct error){""});
    INVARIANT(PB_UNPACK(arena, job_history, pb_pack(arena, history)) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    struct pbs_server *server = pbs_server_create("root", "here");
    char *parts[PART_COUNT], *text = arena_strndup(arena, size ? (const char *)data : "", size);
    for (size_t i = 0, at = 0; i < PART_COUNT; i++) {
        parts[i] = text + at;
        at = MIN(at + strlen(parts[i]) + 1, size);
    }
    read_poll(arena, server, parts);
    read_history(arena, server, parts);
    BATCH_PBS.read(arena, (struct words){0}, parts[SCRIPT]);
    struct words words = text_split(arena, parts[SCRIPT], " ");
    INVARIANT(qsub_parse_arguments(arena, words).word_count <= words.count);
    arena_destroy(server->arena);
    arena_destroy(arena);
    return 0;
}
