/* scontrol: Slurm's syntax for reservations. Every function here may fail the run. */
#pragma once

#include "cli/cli.h"

/* One command line, and what has been asked of the site for it. */
struct scontrol {
    struct cli *cli;
    enum scontrol_action {
        SCONTROL_OTHER, /* it is not about reservations */
        SCONTROL_CREATE,
        SCONTROL_UPDATE,
        SCONTROL_SHOW,
        SCONTROL_DELETE,
    } action;
    struct words words;  /* after the action, without options */
    const char *cluster; /* the partition that -M names, or NULL */
    const char *refused; /* an option that resv cannot honour, or NULL */
    bool one_line, is_quiet;
    const Reply *foreign, *nodes; /* NULL until scontrol_site.h asks for them */
    Patch *patch;                 /* what a create or an update asks for so far */
};

/* Slurm takes any start of a word that is long enough, in any case. */
bool scontrol_is_word(const char *typed, const char *word, size_t least);

/* The name that show prints, and that sbatch takes. */
const char *scontrol_name(const struct scontrol *line, const Record *record);

/* By its name, its id or its native's name. NULL unless it is live, and has nodes in the cluster.
 */
Record *scontrol_find(struct scontrol *line, const char *name);

/* Whether a reservation of resv's has that name, in any cluster. */
bool scontrol_is_taken(struct cli *cli, const char *name);

/* As scontrol_find, for one that is to be changed, which must exist. Through a link, a line about
 * one that was made in Slurm goes to the real scontrol. */
Record *scontrol_find_own(struct scontrol *line, const char *name);

void scontrol_create(struct scontrol *line);
void scontrol_update(struct scontrol *line);

/* All, if `name` is NULL. */
void scontrol_show(struct scontrol *line, const char *name);
