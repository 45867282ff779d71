#include "sched/driver.h"

#include <unistd.h>

#include "sched/builtin/builtin.h"
#include "sched/pbs/pbs.h"
#include "sched/slurm/slurm.h"

struct driver *driver_create(uv_loop_t *loop, const struct scheduler_config *config)
{
    struct driver *driver = text_equal(config->type, "slurm") ? slurm_create(loop)
                            : text_equal(config->type, "pbs") ? pbs_create(loop)
                                                              : builtin_create(loop);
    driver->configure(driver, config);
    return driver;
}

Gateway *driver_gateway(struct arena *arena, const struct scheduler_config *config)
{
    Gateway *gateway = PB_NEW(arena, gateway);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    gateway->type = pb_text(config->type);
    gateway->conf = config->conf;
    gateway->bin = config->bin;
    gateway->host = text_escape(arena, host, "");
    gateway->cluster = config->cluster[0] || !config->conf[0]
                           ? config->cluster
                           : slurm_cluster_name(arena, config->conf);
    /* A user's own PBS_CONF_FILE may be another server's. */
    if (text_equal(config->type, "pbs"))
        gateway->conf = arena_strdup(arena, pbs_conf_path(config->conf));
    if (text_equal(config->type, "pbs") && !config->cluster[0])
        gateway->cluster = pbs_setting(arena, config->conf, "PBS_SERVER");
    return gateway;
}

NodeGroup__Drain driver_drain_of(const char *reason)
{
    return text_starts(reason, DRIVER_FENCE_REASON)    ? NODE_GROUP__DRAIN__FENCE
           : text_starts(reason, DRIVER_HEALTH_REASON) ? NODE_GROUP__DRAIN__HEALTH
                                                       : NODE_GROUP__DRAIN__OTHER;
}
