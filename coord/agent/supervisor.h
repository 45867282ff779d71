/* The parent of the user's command. It leaves nothing of the command behind, even if the
 * coordinator is killed, and then ends as the command did. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* The command shares this process's streams, terminal and process group. */
pid_t supervisor_start(struct arena *arena, struct words command);

void supervisor_pass_signal(pid_t supervisor, int number);
void supervisor_stop(pid_t supervisor);
