#include "partition/op_failures.h"

#include "partition/polling.h"
#include "partition/state.h"
#include "runtime/outbox.h"

/* One refusal may only mean that the last poll was out of date. */
#define FAILURES_BEFORE_REPORT 3
#define MESSAGE_LENGTH_MAX 300

void op_failures_note(struct core *core, struct op_failures *failures, const char *tag,
                      const char *message)
{
    /* Otherwise a booking that is placed again would pick the same nodes. */
    polling_invalidate(core);
    message = text_shorten(core->arena, message, MESSAGE_LENGTH_MAX);
    if (!text_equal(text_or_empty(failures->message), message))
        outbox_log(core, LOG_LEVEL_WARNING, "the scheduler refused an operation on %s: %s", tag,
                   message);
    text_keep(&failures->message, message);
    text_keep(&failures->tag, tag);
}

static char *find_failing(struct core *core, const struct op_failures *failures, const char *tag)
{
    return failures->failing ? strstr(failures->failing, arena_printf(core->arena, " %s ", tag))
                             : NULL;
}

void op_failures_mark(struct core *core, struct op_failures *failures, const char *tag, bool fails)
{
    char *at = find_failing(core, failures, tag);
    if (at && !fails)
        memmove(at, at + strlen(tag) + 2, strlen(at + strlen(tag) + 2) + 1);
    else if (!at && fails)
        text_keep(&failures->failing,
                  arena_printf(core->arena, "%s %s ", text_or_empty(failures->failing), tag));
}

bool op_failures_concern(struct core *core, const struct op_failures *failures, const char *tag)
{
    return op_failures_are_persistent(failures) && find_failing(core, failures, tag);
}

bool op_failures_count(struct core *core, struct op_failures *failures, bool for_good)
{
    if (op_failures_are_persistent(failures))
        return false;
    if (++failures->count >= FAILURES_BEFORE_REPORT || for_good)
        list_append(&core->partition->scheduler.persistent_failures, &failures->link);
    return true;
}

bool op_failures_clear(struct op_failures *failures)
{
    bool was_persistent = op_failures_are_persistent(failures);
    link_remove(&failures->link);
    failures->count = 0;
    text_keep(&failures->message, NULL);
    text_keep(&failures->tag, NULL);
    text_keep(&failures->failing, NULL);
    return was_persistent;
}

void op_failures_list(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct op_failures, failures, &core->partition->scheduler.persistent_failures, link)
        if (lines->count < limit)
            words_add(core->arena, lines,
                      arena_printf(core->arena, "%s: the scheduler refuses it: %s",
                                   text_or_empty(failures->tag), text_or_empty(failures->message)));
}
