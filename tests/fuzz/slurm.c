/* What scontrol, squeue, sacct and sacctmgr print, and what is made of it. */
#include "fuzz.h"
#include "sched/slurm/access.h"
#include "sched/slurm/jobs.h"
#include "sched/slurm/sections.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"

/* The core packs what it is given, and must be able to unpack it. */
static void check_message(struct arena *arena, const void *message)
{
    const ProtobufCMessage *base = message;
    INVARIANT(pb_unpack(arena, base->descriptor, pb_pack(arena, message)) != NULL);
}

static void read_inventory(struct arena *arena, const char *text)
{
    bool (*const readers[])(struct arena *, char *, Inventory *, struct error *) = {
        slurm_read_nodes, slurm_read_reservations, slurm_read_jobs};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        Inventory *inventory = PB_NEW(arena, inventory);
        struct error error;
        if (readers[i](arena, arena_strdup(arena, text), inventory, &error))
            check_message(arena, inventory);
    }
}

static void read_history(struct arena *arena, const char *text)
{
    JobHistory *history = PB_NEW(arena, job_history);
    if (slurm_read_ended_jobs(arena, arena_strdup(arena, text), "|", history, &(struct error){""}))
        check_message(arena, history);
}

static void read_resources(struct arena *arena, const char *text)
{
    struct amount amount = slurm_read_tres(arena, text, 2);
    INVARIANT(amount.gpus <= HOSTS_MAX && strlen(amount.gpu_type) <= GPU_TYPE_LENGTH_MAX);
    Inventory *inventory = PB_NEW(arena, inventory);
    Job *job = PB_NEW(arena, job);
    job->nodes = "n[1-2]";
    job->node_count = 2;
    job->cpus = 8;
    job->amount = "cpus=4";
    job->licenses = slurm_read_license_list(arena, text);
    PB_ADD(arena, inventory, jobs, job);
    inventory->licenses = slurm_add_burst_buffer(arena, slurm_read_licenses(arena, text), text);
    slurm_raise_uneven_jobs(arena, slurm_read_allocations(arena, text), inventory);
    /* The other node has at least one of its CPUs. */
    const struct amount *raised = amount_read(arena, job->amount);
    INVARIANT(raised && raised->cpus >= 4 && raised->cpus < job->cpus);
    check_message(arena, inventory);
}

static void judge(struct arena *arena, const char *text, struct slurm_facts *facts)
{
    struct slurm_person people[] = {{"ana", 1}, {"bob", 2, "lab"}};
    Inventory *inventory = PB_NEW(arena, inventory);
    Access *access = PB_NEW(arena, access);
    struct error error;
    slurm_read_config(arena, arena_strdup(arena, text), facts, inventory, &error);
    slurm_read_partitions(arena, arena_strdup(arena, text), facts, inventory);
    check_message(arena, inventory);
    struct slurm_question question = {
        facts, access, "ana", people, 0, slurm_read_accounting(arena, arena_strdup(arena, text))};
    slurm_read_qos(arena, arena_strdup(arena, text), &question.accounting);
    PB_ADD(arena, access, accounts, "a");
    check_message(arena, slurm_judge(arena, &question).admission);
    PB_ADD(arena, access, users, "@lab");
    PB_ADD(arena, access, users, "ana");
    question.count = COUNT_OF(people);
    check_message(arena, slurm_judge(arena, &question).admission);
}

static void sweep(struct arena *arena, const char *text, const struct slurm_facts *facts)
{
    struct slurm_jobs jobs = slurm_jobs_read(arena, arena_strdup(arena, text), "|");
    NativeOp *op = PB_NEW(arena, native_op);
    op->have->name = op->have->queue = "a";
    op->want->name = op->want->queue = "b";
    slurm_jobs_sweep(arena, &(struct slurm_sweep){SWEEP_EVICT, op, facts}, jobs);
    slurm_jobs_sweep(arena, &(struct slurm_sweep){SWEEP_PASS, op, facts}, jobs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    const char *text = arena_strndup(arena, size ? (const char *)data : "", size);
    struct slurm_facts facts = {0};
    char *sections[SECTION_COUNT];
    if (slurm_sections_cut(arena, arena_strdup(arena, text), "=", sections))
        read_inventory(arena, sections[SECTION_RESERVATIONS]);
    read_inventory(arena, text);
    read_history(arena, text);
    read_resources(arena, text);
    judge(arena, text, &facts);
    sweep(arena, text, &facts);
    arena_destroy(arena);
    return 0;
}
