/* pbs.conf, for the daemon and for the command. These calls block.
 * A `conf` of "" stands for the file that PBS's own commands would read. */
#pragma once

#include "base/text.h"

/* The variables with which the environment would override the file's choice of server, as prefixes.
 * The list ends with NULL. */
extern const char *const PBS_CONF_OVERRIDES[];

const char *pbs_conf_path(const char *conf);

/* "" if the file does not set it. */
char *pbs_setting(struct arena *arena, const char *conf, const char *name);

/* The folder with PBS's commands: `bin` unless that is "", else the one below PBS_EXEC.
 * "" if there is none, which leaves it to PATH. */
char *pbs_conf_bin(struct arena *arena, const char *conf, const char *bin);

/* Whether each connection to the server ties up a privileged port of this host for a minute. */
bool pbs_conf_uses_up_ports(struct arena *arena, const char *conf);
