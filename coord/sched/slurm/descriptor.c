/* Slurm's entry in the table of schedulers. */
#include "sched/slurm/conf.h"
#include "sched/slurm/slurm.h"

static void complete_gateway(struct arena *arena, Gateway *gateway)
{
    if (gateway->cluster[0] || !gateway->conf[0])
        return;
    /* The name may have come before an Include that cannot be read. */
    struct slurm_conf conf;
    slurm_conf_read(arena, gateway->conf, NULL, &conf, &(struct error){""});
    const struct slurm_setting *name = slurm_conf_find(&conf, "ClusterName");
    gateway->cluster = name ? text_escape(arena, name->value, "") : "";
}

static char *direct_command(struct arena *arena, const Shard *shard, const char *remote)
{
    return arena_printf(arena, "sbatch%s%s%s%s --reservation=%s", remote ? " -M " : "",
                        text_or_empty(remote), shard->n_queues ? " -p " : "",
                        shard->n_queues ? shard->queues[0] : "",
                        text_shell_quote(arena, shard->native));
}

const struct scheduler SCHEDULER_SLURM = {
    .type = "slurm",
    .title = "Slurm",
    .capabilities = {.fixes_cores = true, .sums_licenses = true},
    .default_poll_ms = 2000,
    .keys = "type conf cluster bin poll timeout nodes",
    .create_driver = slurm_create,
    .conf_variable = "SLURM_CONF",
    .direct_command = direct_command,
    .complete_gateway = complete_gateway,
    .check_rights = slurm_check_rights,
};
