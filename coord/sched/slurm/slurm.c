#include "sched/slurm/slurm.h"

#include "base/invariant.h"

struct driver *slurm_create(uv_loop_t *loop)
{
    struct slurm *slurm = must_alloc(sizeof *slurm);
    commands_init(&slurm->commands, loop);
    slurm->commands.driver.poll = slurm_poll;
    slurm->commands.driver.native_op = slurm_native_op;
    slurm->commands.driver.node_op = slurm_node_op;
    slurm->commands.driver.admit = slurm_admit;
    slurm->commands.driver.job_history = slurm_job_history;
    slurm->known = slurm_facts_create();
    return &slurm->commands.driver;
}

struct shared_facts *slurm_facts_create(void)
{
    struct arena *arena = arena_create();
    struct shared_facts *shared = ARENA_NEW(arena, struct shared_facts);
    *shared = (struct shared_facts){{.cluster = "", .slurm_user = ""}, arena, 1};
    return shared;
}

void slurm_facts_release(void *shared)
{
    struct shared_facts *facts = shared;
    if (--facts->holders == 0)
        arena_destroy(facts->arena);
}

const struct slurm_facts *slurm_facts_borrow(struct slurm *slurm, struct arena *arena)
{
    slurm->known->holders++;
    arena_defer(arena, slurm_facts_release, slurm->known);
    return &slurm->known->facts;
}

struct command slurm_command(struct arena *arena, const struct scheduler_config *config,
                             const char *program, const char *arguments)
{
    /* Variables that would filter or reshape the output are left out. In a federation, the other
     * clusters' jobs and nodes are their own peers' business. The last two are for readline. */
    static const char *const settings[] = {"SQUEUE_",
                                           "SCONTROL_",
                                           "SCANCEL_",
                                           "SINFO_",
                                           "SINFO_LOCAL=1",
                                           "SLURM_CLUSTERS",
                                           "SQUEUE_LOCAL=1",
                                           "SCONTROL_LOCAL=1",
                                           "SLURM_TIME_FORMAT=%s",
                                           "SLURM_BITSTR_LEN=0",
                                           "INPUTRC=/dev/null",
                                           "TERM=dumb",
                                           NULL};
    struct command command = commands_build(arena, config, program, settings);
    words_add_copies(arena, &command.argv, text_split(arena, arguments, " "));
    return command;
}
