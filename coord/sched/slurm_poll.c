/* One look at Slurm: its commands side by side, and their output read off the loop. */
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/native.h"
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
    struct reading reading;
    struct commands *slurm;
    driver_polled_fn *done;
    void *context;
    const Inventory *adopted;
    Inventory *inventory;
};

static char *tag_for(const struct look *look, char *name)
{
    char *tag = native_adopter(look->adopted, name);
    return tag ? tag : name;
}

static bool read_all(struct reading *reading)
{
    struct look *look = (struct look *)reading;
    for (size_t i = 0; i < reading->count; i++)
        if (!SOURCES[i].read(reading->arena, reading->outputs[i], look->inventory, &reading->error))
            return false;
    PB_EACH (Native, native, look->inventory, natives)
        native->tag = tag_for(look, native->tag);
    PB_EACH (Job, job, look->inventory, jobs)
        job->native = tag_for(look, job->native);
    return true;
}

static void finish(struct reading *reading)
{
    struct look *look = (struct look *)reading;
    if (!reading->error.text[0])
        commands_apply_spellings(reading->arena, look->slurm, look->inventory);
    look->done(look->context, reading->error.text[0] ? NULL : look->inventory, reading->error.text);
    arena_destroy(reading->arena);
}

void slurm_poll(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context)
{
    struct commands *slurm = (struct commands *)driver;
    struct arena *arena = arena_create();
    struct look *look = ARENA_NEW(arena, struct look);
    size_t count = COUNT_OF(SOURCES) - !slurm->config->has_pools;
    *look = (struct look){
        {arena, ARENA_ARRAY(arena, struct command, count), count, NULL, read_all, .done = finish},
        slurm,
        done,
        context,
        PB_UNPACK(arena, inventory, adopted),
        PB_NEW(arena, inventory)};
    for (size_t i = 0; i < count; i++) {
        look->reading.commands[i] = slurm_command(arena, slurm, SOURCES[i].program);
        words_add_copies(arena, &look->reading.commands[i].argv,
                         text_split(arena, SOURCES[i].arguments, " "));
    }
    commands_read(slurm, slurm->readers, &look->reading);
}
