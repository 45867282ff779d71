#include "partition/observe.h"

#include "base/moment.h"
#include "runtime/outbox.h"

char *observe_describe(struct arena *arena, const NativeOp *op)
{
    static const char *const verbs[] = {[NATIVE_OP__ACTION__CREATE] = "create",
                                        [NATIVE_OP__ACTION__UPDATE] = "change",
                                        [NATIVE_OP__ACTION__REMOVE] = "remove",
                                        [NATIVE_OP__ACTION__CHECK] = "check the users of",
                                        [NATIVE_OP__ACTION__ATTACH_JOB] = "move a job into",
                                        [NATIVE_OP__ACTION__PASS_JOBS] = "pass queued jobs on to",
                                        [NATIVE_OP__ACTION__LIMIT_JOB] =
                                            "limit the time of a job in",
                                        [NATIVE_OP__ACTION__EVICT_JOBS] = "end the jobs under"};
    const Native *native = op->action == NATIVE_OP__ACTION__REMOVE ? op->have : op->want;
    return arena_printf(arena, "%s %s on %s for %s", verbs[op->action], native->tag,
                        text_shorten(arena, native->nodes, 200),
                        moment_window(arena, native->start, native->end));
}

void observe_log(struct core *core, const char *line)
{
    outbox_log(core, LOG_LEVEL_INFO, "observing; would %s", line);
}
