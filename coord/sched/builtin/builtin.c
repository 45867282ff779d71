#include "sched/builtin/builtin.h"

#include "base/invariant.h"

struct builtin {
    struct driver driver;
    const Inventory *nodes;
    uv_timer_t timer;
    driver_polled_fn *done;
    void *context;
};

static void configure(struct driver *driver, const struct scheduler_config *config)
{
    ((struct builtin *)driver)->nodes = config->nodes;
}

static void answer(uv_timer_t *timer)
{
    struct builtin *builtin = CONTAINER_OF(timer, struct builtin, timer);
    builtin->done(builtin->context, builtin->nodes, "");
}

static void look(struct driver *driver, Bytes adopted, driver_polled_fn *done, void *context)
{
    (void)adopted;
    struct builtin *builtin = (struct builtin *)driver;
    builtin->done = done;
    builtin->context = context;
    uv_timer_start(&builtin->timer, answer, 0, 0);
}

struct driver *builtin_create(uv_loop_t *loop)
{
    struct builtin *builtin = must_alloc(sizeof *builtin);
    builtin->driver = (struct driver){.configure = configure, .poll = look};
    uv_timer_init(loop, &builtin->timer);
    return &builtin->driver;
}
