/* The nodes that a line means, which Slurm chooses by rules of its own. They are worked out from
 * dry runs and the list of nodes, and put into line->patch. */
#pragma once

#include "cli/compat/scontrol_settings.h"

/* For the window of `slot`. The patch must have all else that the line says. */
void place_new(struct scontrol *line, const struct settings *settings, Slot *slot);

/* `slot` has the nodes that the reservation has now, and its new window. */
void place_update(struct scontrol *line, const struct settings *settings, const Spec *spec,
                  Slot *slot);

/* A dry run of booking what the patch asks for, once, in the window of `slot`. It may be a failure.
 */
const Reply *place_dry_run(struct cli *cli, const Patch *patch, bool is_maintenance,
                           const Slot *slot);
