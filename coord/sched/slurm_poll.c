/* One look at Slurm: its commands side by side, and their output read off the loop. */
#include "base/invariant.h"
#include "base/limits.h"
#include "sched/slurm.h"
#include "sched/slurm_text.h"

static const struct source {
    const char *program, *arguments;
    bool (*read)(struct arena *, char *, Inventory *, struct error *);
} SOURCES[] = {
    {"scontrol", "-o -a show nodes", slurm_read_nodes},
    {"scontrol", "-o show reservation", slurm_read_reservations},
    {"scontrol", "-o -a show partition", slurm_read_queues},
    {"squeue", "-h -a -o " SLURM_JOB_FORMAT, slurm_read_jobs},
    {"scontrol", "show config", slurm_read_settings}, /* only for pools */
};

struct look {
    struct slurm *slurm;
    struct arena *arena;
    driver_polled_fn *done;
    void *context;
    struct reading {
        struct look *look;
        char *text;
    } readings[COUNT_OF(SOURCES)];
    size_t count, pending;
    uv_work_t work;
    Inventory *inventory;
    struct error error;
};

static void read_all(uv_work_t *work)
{
    struct look *look = CONTAINER_OF(work, struct look, work);
    look->inventory = PB_NEW(look->arena, inventory);
    for (size_t i = 0; look->inventory && i < look->count; i++)
        if (!SOURCES[i].read(look->arena, look->readings[i].text, look->inventory, &look->error))
            look->inventory = NULL;
}

static void finish(uv_work_t *work, int status)
{
    (void)status;
    struct look *look = CONTAINER_OF(work, struct look, work);
    if (look->inventory)
        slurm_apply_spellings(look->arena, look->slurm, look->inventory);
    look->done(look->context, look->inventory, look->error.text);
    arena_destroy(look->arena);
}

static void on_output(void *context, const struct ending *ending)
{
    struct reading *reading = context;
    struct look *look = reading->look;
    if (ending->truncated)
        error_set(&look->error, "its output is over %d MB", COMMAND_OUTPUT_MAX >> 20);
    else if (!ending->succeeded)
        error_set(&look->error, "%s", ending->summary);
    else
        reading->text = arena_strdup(look->arena, ending->output);
    if (--look->pending)
        return;
    if (look->error.text[0])
        finish(&look->work, 0);
    else
        uv_queue_work(look->slurm->loop, &look->work, read_all, finish);
}

void slurm_poll(struct driver *driver, driver_polled_fn *done, void *context)
{
    struct arena *arena = arena_create();
    struct look *look = ARENA_NEW(arena, struct look);
    *look = (struct look){(struct slurm *)driver, arena, done, context, .count = COUNT_OF(SOURCES)};
    look->pending = look->count -= !look->slurm->config->has_pools;
    for (size_t i = 0; i < look->count; i++) {
        struct command command = slurm_command(arena, look->slurm, SOURCES[i].program);
        words_add_copies(arena, &command.argv, text_split(arena, SOURCES[i].arguments, " "));
        look->readings[i].look = look;
        pool_run(look->slurm->readers, &command, on_output, &look->readings[i]);
    }
}
