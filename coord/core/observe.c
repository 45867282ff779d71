#include "core/observe.h"

#include "base/hostlist.h"
#include "base/moment.h"
#include "core/outbox.h"

char *observe_describe(struct arena *arena, const NativeOp *op)
{
    static const char *const verbs[] = {[NATIVE_OP__ACTION__CREATE] = "create",
                                        [NATIVE_OP__ACTION__UPDATE] = "change",
                                        [NATIVE_OP__ACTION__REMOVE] = "remove",
                                        [NATIVE_OP__ACTION__CHECK] = "check the users of",
                                        [NATIVE_OP__ACTION__ATTACH_JOB] = "move a job into",
                                        [NATIVE_OP__ACTION__PASS_JOBS] = "pass queued jobs on to",
                                        [NATIVE_OP__ACTION__LIMIT_JOB] =
                                            "limit the time of a job in"};
    const Native *native = op->action == NATIVE_OP__ACTION__REMOVE ? op->have : op->want;
    return arena_printf(arena, "%s %s on %s for %s", verbs[op->action], native->tag,
                        text_shorten(arena, native->nodes, 200),
                        moment_window(arena, native->start, native->end));
}

char *observe_describe_nodes(struct arena *arena, const NodeOp *op)
{
    static const char *const verbs[] = {[NODE_OP__ACTION__DRAIN] = "drain",
                                        [NODE_OP__ACTION__UNDRAIN] = "undrain",
                                        [NODE_OP__ACTION__FENCE] = "keep new jobs off",
                                        [NODE_OP__ACTION__RESUME] = "resume",
                                        [NODE_OP__ACTION__POWER_UP] = "power up",
                                        [NODE_OP__ACTION__POWER_DOWN] = "power down",
                                        [NODE_OP__ACTION__KEEP_UP] = "keep up",
                                        [NODE_OP__ACTION__SET_ADDRESS] = "set the address of"};
    return arena_printf(
        arena, "%s %s%s%s", verbs[op->action],
        text_shorten(arena, hostlist_fold(arena, PB_WORDS(op, nodes), HOSTLIST_SHORT), 200),
        op->reason[0] ? ": " : "", op->reason);
}

void observe_log(struct core *core, const char *deed)
{
    outbox_log(core, LOG_LEVEL_INFO, "observing; would %s", deed);
}
