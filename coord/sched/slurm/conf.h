/* A site's slurm.conf, with the files that it includes, read as Slurm reads it. These calls block.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

/* The first and the last line that `resv slurm-conf` prints begin with these. */
#define SLURM_CONF_OWN_FIRST "# The pools of "
#define SLURM_CONF_OWN_LAST "# End of the pools"

struct slurm_setting {
    const char *key, *value;
    const char *nodes; /* of a PartitionName; else "" */
    const char *place; /* "FILE, line N" */
    bool follows_own;  /* it comes after resv's lines, and so wins over them */
};

struct slurm_conf {
    struct slurm_setting *settings; /* one for each line, in order */
    size_t count;
    struct words missing; /* files that do not exist */
};

/* Leaves out what resv has printed before. `output` is the file that its lines are about to go to,
 * or NULL. The result lives in the arena. */
bool slurm_conf_read(struct arena *arena, const char *file, const struct stat *output,
                     struct slurm_conf *conf, struct error *error);

/* The one that counts: the last. NULL if there is none. */
const struct slurm_setting *slurm_conf_find(const struct slurm_conf *conf, const char *key);
