#include "sched/slurm.h"

#include <strings.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

struct driver *slurm_create(uv_loop_t *loop)
{
    struct commands *slurm = must_alloc(sizeof *slurm);
    commands_init(slurm, loop);
    slurm->driver.poll = slurm_poll;
    slurm->driver.step = slurm_step;
    return &slurm->driver;
}

char *slurm_cluster_name(struct arena *arena, const char *conf)
{
    static const char key[] = "ClusterName=";
    struct error error;
    const char *text = files_read_text(arena, conf, CONFIG_BYTES_MAX, &error);
    struct words lines = text_split(arena, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        if (strncasecmp(line, key, strlen(key)) == 0)
            return text_escape(
                arena,
                arena_strndup(arena, line + strlen(key), strcspn(line + strlen(key), " \t#")), "");
    }
    return "";
}

struct command slurm_command(struct arena *arena, const struct commands *slurm, const char *program)
{
    /* Variables that would filter or reshape the output are left out. */
    static const char *const settings[] = {
        "SQUEUE_", "SCONTROL_", "SCANCEL_", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT=%s", NULL};
    return commands_prepare(arena, slurm, program, settings, "SLURM_CONF");
}
