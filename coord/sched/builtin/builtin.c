/* A calendar with no scheduler behind it. Its nodes are those in the configuration. */
#include "base/invariant.h"
#include "sched/driver.h"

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

static void start_poll(struct driver *driver, Bytes adopted, enum poll_scope scope,
                       driver_polled_fn *done, void *context)
{
    (void)scope;
    (void)adopted;
    struct builtin *builtin = (struct builtin *)driver;
    builtin->done = done;
    builtin->context = context;
    uv_timer_start(&builtin->timer, answer, 0, 0);
}

static struct driver *create_driver(uv_loop_t *loop)
{
    struct builtin *builtin = must_alloc(sizeof *builtin);
    builtin->driver = (struct driver){.configure = configure, .poll = start_poll};
    uv_timer_init(loop, &builtin->timer);
    return &builtin->driver;
}

const struct scheduler SCHEDULER_BUILTIN = {
    .type = "builtin",
    .title = "the built-in scheduler",
    .is_calendar_only = true,
    .default_poll_ms = 2000,
    .keys = "type nodes licenses",
    .create_driver = create_driver,
};
