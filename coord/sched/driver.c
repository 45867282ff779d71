#include "sched/driver.h"

#define FENCE_REASON "resv fence: its instance is being destroyed"
#define HEALTH_REASON "resv health: "
#define UPDATE_REASON "resv update: "
#define FAILED_REASON "resv update failed: "

struct driver *driver_create(uv_loop_t *loop, const struct scheduler_config *config)
{
    struct driver *driver = scheduler_of_type(config->type)->create_driver(loop);
    driver->configure(driver, config);
    return driver;
}

NodeGroup__Drain driver_drain_of(const char *reason)
{
    return text_starts(reason, FENCE_REASON)    ? NODE_GROUP__DRAIN__FENCE
           : text_starts(reason, HEALTH_REASON) ? NODE_GROUP__DRAIN__HEALTH
                                                : NODE_GROUP__DRAIN__OTHER;
}

NodeGroup__UpdateDrain driver_update_drain_of(const char *reason)
{
    return text_starts(reason, UPDATE_REASON)   ? NODE_GROUP__UPDATE_DRAIN__UPDATING
           : text_starts(reason, FAILED_REASON) ? NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED
                                                : NODE_GROUP__UPDATE_DRAIN__NO_UPDATE;
}

char *driver_drain_reason(struct arena *arena, const NodeOp *op)
{
    const char *start = op->action == NODE_OP__ACTION__FENCE              ? FENCE_REASON
                        : op->action == NODE_OP__ACTION__DRAIN            ? HEALTH_REASON
                        : op->action == NODE_OP__ACTION__DRAIN_FOR_UPDATE ? UPDATE_REASON
                        : op->action == NODE_OP__ACTION__DRAIN_AS_FAILED  ? FAILED_REASON
                                                                          : NULL;
    return start ? arena_printf(arena, "%s%s", start, op->reason) : NULL;
}
