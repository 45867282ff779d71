/* PBS's entry in the table of schedulers. */
#include "sched/pbs/pbs.h"

/* Each PBS command ties up one of its host's few privileged ports for a minute. */
#define POLL_MS 10000

static const void *read_keys(struct value object)
{
    struct pbs_keys *keys = ARENA_NEW(object.document->arena, struct pbs_keys);
    keys->dedicated_time = value_path(value_at(object, "dedicated_time"), "");
    return keys;
}

static void complete_gateway(struct arena *arena, Gateway *gateway)
{
    /* The file is always named, since a user's own PBS_CONF_FILE may be another server's. */
    gateway->conf = arena_strdup(arena, pbs_conf_path(gateway->conf));
    if (!gateway->cluster[0])
        gateway->cluster = pbs_setting(arena, gateway->conf, "PBS_SERVER");
}

static char *direct_command(struct arena *arena, const Shard *shard, const char *remote)
{
    return arena_printf(arena, "qsub -q %s%s%s", shard->native, remote ? "@" : "",
                        text_or_empty(remote));
}

const struct scheduler SCHEDULER_PBS = {
    .type = "pbs",
    .title = "PBS",
    .reservation_is_queue = true,
    .capabilities = {.chooses_names = true,
                     .books_only_live_nodes = true,
                     .maintenance_evicts = true},
    .default_poll_ms = POLL_MS,
    .keys = "type conf cluster bin poll timeout nodes dedicated_time",
    .read_keys = read_keys,
    .create_driver = pbs_create,
    .conf_variable = "PBS_CONF_FILE",
    .conf_overrides = PBS_CONF_OVERRIDES,
    .find_bin = pbs_conf_bin,
    .direct_command = direct_command,
    .complete_gateway = complete_gateway,
    .check_rights = pbs_check_rights,
};
