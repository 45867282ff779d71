/* The site as scontrol sees it: clusters, their queues and their nodes. Each request is made
 * once for a line. Results live in the run's arena. */
#pragma once

#include "cli/compat/scontrol.h"
#include "client/selection.h"

/* Every partition's scheduler, with the reservations that others have made there. */
const Reply *scontrol_foreign(struct scontrol *line);

/* False until scontrol_foreign has been called. */
bool scontrol_is_slurm(const struct scontrol *line, const char *partition);

/* The partition of that name, or whose Slurm has that ClusterName. */
const char *scontrol_partition_of(struct scontrol *line, const char *cluster);

/* Whether -M, if it is given, names it. */
bool scontrol_covers(const struct scontrol *line, const char *partition);
bool scontrol_covers_record(const struct scontrol *line, const Record *record);

/* The lines that the partition's own `scontrol -o show ENTITY` prints, with times in seconds. None
 * if it is no Slurm, or cannot be reached from this host. */
struct words scontrol_ask_slurm(struct scontrol *line, const char *partition, const char *entity);

/* NULL if it is not known. */
const char *scontrol_default_queue(struct scontrol *line, const char *partition);

/* The partition that a line means: that of -M, else this peer's, else the only one that has the
 * queue. `queue` may be NULL. */
const char *scontrol_home(struct scontrol *line, const char *queue);

/* Every partition's nodes. */
const Reply *scontrol_nodes(struct scontrol *line);

/* NULL stands for any partition, or any queue. */
struct selection scontrol_hosts_in(struct scontrol *line, const char *partition, const char *queue);
