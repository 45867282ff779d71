/* The nodes that a line means, where resv's flags have no word for it. It works them out from dry
 * runs and the list of nodes, and gives --hosts, --nodes, --queue and --partitions. */
#pragma once

#include "cli/compat/scontrol_settings.h"

/* Whether it says Nodes=ALL. */
bool place_says_all(const struct settings *settings);

/* For the window of `slot`. The other flags must have been given. */
void place_new(struct scontrol *line, const struct settings *settings, Slot *slot);

/* `slot` has the nodes that the reservation has now, and its new window. */
void place_anew(struct scontrol *line, const struct settings *settings, const Spec *spec,
                Slot *slot);

/* A dry run of what the flags ask for, once, in the window of `slot`. It may be a failure. */
const Reply *place_try(struct cli *cli, bool is_maintenance, const Slot *slot);
