#include "plan/launch_time.h"

#include "base/invariant.h"

uint32_t launch_call_count(uint32_t nodes, uint32_t batch_max)
{
    return nodes > LAUNCH_SINGLES_MAX && batch_max > 1 ? (nodes + batch_max - 1) / batch_max
                                                       : nodes;
}

static int64_t wait_ms(const RateLimit *limit, uint32_t count)
{
    return (int64_t)(count - MIN(count, limit->burst)) * limit->every_ms;
}

int64_t launch_seconds(const Pool *pool, uint32_t nodes, uint32_t batch_max)
{
    int64_t ms = MAX(wait_ms(pool->calls, launch_call_count(nodes, batch_max)),
                     wait_ms(pool->launches, nodes));
    return (ms + ms / 4 + 999) / 1000;
}
