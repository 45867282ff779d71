#include "core/complaint.h"

#include "core/outbox.h"

/* A refusal may only mean that the last look was stale. */
#define FAILURES_BEFORE_COMPLAINT 3
#define WORDS_LENGTH_MAX 300

void complaint_note(struct core *core, struct complaint *complaint, const char *tag,
                    const char *words)
{
    words = text_shorten(core->arena, words, WORDS_LENGTH_MAX);
    if (!text_equal(text_or_empty(complaint->words), words))
        outbox_log(core, LOG_LEVEL_WARNING, "the scheduler refused a step for %s: %s", tag, words);
    text_keep(&complaint->words, words);
    text_keep(&complaint->tag, tag);
}

static char *find_failing(struct core *core, const struct complaint *complaint, const char *tag)
{
    return complaint->failing ? strstr(complaint->failing, arena_printf(core->arena, " %s ", tag))
                              : NULL;
}

void complaint_mark(struct core *core, struct complaint *complaint, const char *tag, bool fails)
{
    char *at = find_failing(core, complaint, tag);
    if (at && !fails)
        memmove(at, at + strlen(tag) + 2, strlen(at + strlen(tag) + 2) + 1);
    else if (!at && fails)
        text_keep(&complaint->failing,
                  arena_printf(core->arena, "%s %s ", text_or_empty(complaint->failing), tag));
}

bool complaint_concerns(struct core *core, const struct complaint *complaint, const char *tag)
{
    return complaint_stands(complaint) && find_failing(core, complaint, tag);
}

bool complaint_count(struct core *core, struct complaint *complaint, bool for_good)
{
    if (complaint_stands(complaint))
        return false;
    if (++complaint->failures >= FAILURES_BEFORE_COMPLAINT || for_good)
        list_append(&core->scheduler.complaints, &complaint->link);
    return true;
}

bool complaint_clear(struct complaint *complaint)
{
    bool stood = complaint_stands(complaint);
    link_remove(&complaint->link);
    complaint->failures = 0;
    text_keep(&complaint->words, NULL);
    text_keep(&complaint->tag, NULL);
    text_keep(&complaint->failing, NULL);
    return stood;
}

void complaint_list(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct complaint, complaint, &core->scheduler.complaints, link)
        if (lines->count < limit)
            words_add(core->arena, lines,
                      arena_printf(core->arena, "%s: the scheduler refuses it: %s",
                                   text_or_empty(complaint->tag), text_or_empty(complaint->words)));
}
