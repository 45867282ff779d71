#include "sched/pbs/conf.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/limits.h"

const char *const PBS_CONF_OVERRIDES[] = {
    "PBS_SERVER", "PBS_DEFAULT", "PBS_PRIMARY", "PBS_SECONDARY", "PBS_BATCH_SERVICE_PORT",
    "PBS_EXEC",   "PBS_HOME",    NULL};

static char *read_file(struct arena *arena, const char *path)
{
    return text_or_empty(files_read_text(arena, path, CONFIG_BYTES_MAX, &(struct error){""}));
}

const char *pbs_conf_path(const char *conf)
{
    return conf[0] ? conf : getenv("PBS_CONF_FILE") ? getenv("PBS_CONF_FILE") : "/etc/pbs.conf";
}

char *pbs_setting(struct arena *arena, const char *conf, const char *name)
{
    return text_escape(arena, ini_value(arena, read_file(arena, pbs_conf_path(conf)), "", name),
                       "");
}

char *pbs_conf_bin(struct arena *arena, const char *conf, const char *bin)
{
    if (bin[0])
        return arena_strdup(arena, bin);
    const char *exec = pbs_setting(arena, conf, "PBS_EXEC");
    return exec[0] == '/' && access(arena_printf(arena, "%s/bin/qstat", exec), X_OK) == 0
               ? arena_printf(arena, "%s/bin", exec)
               : "";
}

bool pbs_conf_uses_up_ports(struct arena *arena, const char *conf)
{
    const char *method = getenv("PBS_AUTH_METHOD") ? getenv("PBS_AUTH_METHOD")
                                                   : pbs_setting(arena, conf, "PBS_AUTH_METHOD");
    /* A kernel that keeps no closed connections frees the port at once. */
    return (!method[0] || strcasecmp(method, "resvport") == 0) &&
           !text_equal(read_file(arena, "/proc/sys/net/ipv4/tcp_max_tw_buckets"), "0\n");
}
