#include "sched/driver.h"

struct driver *driver_create(uv_loop_t *loop, const struct scheduler_config *config)
{
    struct driver *driver = scheduler_of_type(config->type)->create_driver(loop);
    driver->configure(driver, config);
    return driver;
}

NodeGroup__Drain driver_drain_of(const char *reason)
{
    return text_starts(reason, DRIVER_FENCE_REASON)    ? NODE_GROUP__DRAIN__FENCE
           : text_starts(reason, DRIVER_HEALTH_REASON) ? NODE_GROUP__DRAIN__HEALTH
                                                       : NODE_GROUP__DRAIN__OTHER;
}
