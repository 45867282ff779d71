/* Starting processes, and ending them with all that they have started. */
#pragma once

#include <signal.h>

#include "base/text.h"

/* Replaces this process, with no signal blocked. It fails as a shell does, with 126 or 127. */
_Noreturn void become_program(struct arena *arena, struct words argv);
_Noreturn void become_shell(struct arena *arena, const char *line);

/* Runs the line, with no input or output. One that hangs is killed, and has failed. */
bool shell_succeeds(struct arena *arena, const char *line);

/* From now on, orphans below this process become its children. Launchers detach theirs. */
void descendants_adopt(void);

/* Asks them all to end, kills those that are left after that time, and reaps them. */
void descendants_end(struct arena *arena, int64_t grace_ms);
