#include "core/observe.h"

#include "base/hostlist.h"
#include "base/moment.h"
#include "core/outbox.h"

char *observe_describe(struct arena *arena, const Step *step)
{
    static const char *const verbs[] = {[STEP__ACTION__CREATE] = "create",
                                        [STEP__ACTION__UPDATE] = "change",
                                        [STEP__ACTION__REMOVE] = "remove",
                                        [STEP__ACTION__CHECK] = "check the users of",
                                        [STEP__ACTION__ATTACH_JOB] = "move a job into",
                                        [STEP__ACTION__DRAIN] = "drain",
                                        [STEP__ACTION__UNDRAIN] = "undrain",
                                        [STEP__ACTION__FENCE] = "keep new jobs off",
                                        [STEP__ACTION__RESUME] = "resume",
                                        [STEP__ACTION__POWER_UP] = "power up",
                                        [STEP__ACTION__POWER_DOWN] = "power down",
                                        [STEP__ACTION__KEEP_UP] = "keep up",
                                        [STEP__ACTION__SET_ADDRESS] = "set the address of",
                                        [STEP__ACTION__PASS_JOBS] = "pass queued jobs on to",
                                        [STEP__ACTION__LIMIT_JOB] = "limit the time of a job in"};
    const Native *native = step->action == STEP__ACTION__REMOVE ? step->have : step->want;
    if (step->n_nodes)
        return arena_printf(
            arena, "%s %s%s%s", verbs[step->action],
            text_shorten(arena, hostlist_fold(arena, PB_WORDS(step, nodes), HOSTLIST_SHORT), 200),
            step->reason[0] ? ": " : "", step->reason);
    return arena_printf(arena, "%s %s on %s for %s", verbs[step->action], native->tag,
                        text_shorten(arena, native->nodes, 200),
                        moment_window(arena, native->start, native->end));
}

void observe_log(struct core *core, const char *deed)
{
    outbox_log(core, LOG_LEVEL_INFO, "observing; would %s", deed);
}
