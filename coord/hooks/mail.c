#include "hooks/mail.h"

#include "base/invariant.h"
#include "base/moment.h"
#include "plan/record.h"

/* Mail limits a line to 998 bytes. */
#define LINE_LENGTH_MAX 800

static const char *describe(const char *event)
{
    static const char *const sentences[][2] = {
        {"confirm", "is confirmed"}, {"begin", "has begun"},          {"end", "has ended"},
        {"alter", "was changed"},    {"degrade", "is degraded"},      {"repair", "was repaired"},
        {"delete", "was deleted"},   {"remind-start", "starts soon"}, {"remind-end", "ends soon"}};
    for (size_t i = 0; i < COUNT_OF(sentences); i++)
        if (text_equal(sentences[i][0], event))
            return sentences[i][1];
    return "has news";
}

static void add_line(struct text *mail, const char *label, const char *value)
{
    if (value[0])
        text_addf(mail, "%-8s %s\n", label, text_shorten(mail->arena, value, LINE_LENGTH_MAX));
}

char *mail_compose(struct arena *arena, const Record *record, int64_t now)
{
    const PendingEvent *pending = record->pending_events[0];
    const Spec *spec = record->spec;
    struct text mail = {.arena = arena};
    text_addf(&mail, "To: %s\n",
              text_escape(arena, text_join(arena, spec->mail, spec->n_mail, ",\n "), "\n"));
    text_addf(&mail, "Subject: [resv] %s %s\n", record->id, describe(pending->event));
    text_add(&mail, "Auto-Submitted: auto-generated\nMIME-Version: 1.0\n"
                    "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n");
    text_addf(&mail, "Reservation %s %s.\n\n", record->id, describe(pending->event));
    const Slot *slot = record_current_slot(record, pending->start ? pending->start : now);
    add_line(&mail, "Event:", pending->event);
    add_line(&mail, "Detail:", pending->detail);
    add_line(&mail, "Name:", spec->name);
    add_line(&mail, "Reason:", spec->reason);
    if (pending->start || slot)
        add_line(&mail, "When:",
                 pending->start ? moment_window(arena, pending->start, pending->end)
                                : moment_window(arena, slot->start, slot->end));
    add_line(&mail, "Users:", text_join(arena, spec->access->users, spec->access->n_users, ", "));
    for (size_t i = 0; slot && i < slot->n_shards; i++)
        if (slot->shards[i]->node_count)
            add_line(&mail, "Nodes:",
                     arena_printf(arena, "%s in %s", slot->shards[i]->nodes,
                                  slot->shards[i]->partition));
    text_addf(&mail, "\nFor more, run: resv show %s\n", record->id);
    return mail.bytes;
}
