#include "hooks/mail.h"

#include "base/invariant.h"
#include "base/moment.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/counts.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "view/format.h"

/* Mail limits a line to 998 bytes. */
#define LINE_LENGTH_MAX 800

static const char *describe(const char *event)
{
    static const char *const sentences[][2] = {{"confirm", "is confirmed"},
                                               {"begin", "has begun"},
                                               {"end", "has ended"},
                                               {"alter", "was changed"},
                                               {"degrade", "is degraded"},
                                               {"repair", "was repaired"},
                                               {"delete", "was deleted"},
                                               {"remind-start", "starts soon"},
                                               {"remind-end", "ends soon"},
                                               {"request", "is requested"},
                                               {"approve", "is approved"},
                                               {"reject", "was rejected"},
                                               {"lapse", "has lapsed without an answer"}};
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

/* Whether the event is the making of a request, or its outcome. */
static bool is_about_request(const Record *record)
{
    return record_is_unapproved(record) ||
           text_equal(record->pending_events[0]->event, "approve") ||
           text_equal(record->pending_events[0]->event, "request");
}

/* They have asked for no mail, but an operator has taken their nodes. */
static void add_displaced(struct arena *arena, const Record *record, struct words *all)
{
    const char *event = record->pending_events[0]->event;
    struct error error;
    if (!record->was_displaced || !(text_equal(event, "degrade") || text_equal(event, "repair")))
        return;
    if (spec_check_user(record->creator, &error))
        words_add(arena, all, arena_strdup(arena, record->creator));
    if (!access_denies(record->spec->access))
        words_add_copies(arena, all, PB_WORDS(record->spec->access, users));
    words_sort(all);
}

struct words mail_recipients(struct arena *arena, const Record *record, struct words operators)
{
    struct words all = {0};
    struct error error;
    /* The mail of the approval has said it already. */
    if (record->petition->is_approved && text_equal(record->pending_events[0]->event, "confirm"))
        return all;
    words_add_copies(arena, &all, PB_WORDS(record->spec, mail));
    add_displaced(arena, record, &all);
    if (!is_about_request(record))
        return all;
    if (!all.count && spec_check_user(record->creator, &error))
        words_add(arena, &all, arena_strdup(arena, record->creator));
    words_add_copies(arena, &all, operators);
    return all;
}

static void add_request(struct text *mail, const Record *record)
{
    add_line(mail, "Asker:", record->creator);
    add_line(mail, "Answer:",
             record->petition->answered_by[0]
                 ? arena_printf(mail->arena, "by %s", record->petition->answered_by)
                 : "");
    if (record_is_unapproved(record))
        add_line(mail, "Asks:", format_need(mail->arena, record->spec->need));
    add_line(mail, "Repeats:", record->spec->series->rule);
    if (record->phase == PHASE__REQUESTED)
        text_addf(
            mail,
            "\nIt holds no nodes yet, and lapses at %s.\nOperators see whether it fits with 'resv "
            "requests', and answer with\n'resv approve %s' or 'resv reject %s --reason TEXT'.\n",
            moment_iso(mail->arena, record->petition->lapses_at), record->id, record->id);
}

static void add_shard(struct text *mail, const Shard *shard)
{
    struct arena *arena = mail->arena;
    if (shard->node_count)
        add_line(mail, "Nodes:", arena_printf(arena, "%s in %s", shard->nodes, shard->partition));
    add_line(mail, "Of each:", amount_describe(arena, shard->amount));
    if (shard->licenses[0])
        add_line(mail, "Licences:",
                 arena_printf(arena, "%s in %s", counts_describe(arena, shard->licenses),
                              shard->partition));
}

char *mail_compose(struct arena *arena, const Record *record, struct words to, int64_t now)
{
    const PendingEvent *pending = record->pending_events[0];
    const Spec *spec = record->spec;
    struct text mail = {.arena = arena};
    text_addf(&mail, "To: %s\n",
              text_escape(arena, text_join(arena, to.items, to.count, ",\n "), "\n"));
    /* A header takes only ASCII, which a user's name is. */
    bool names_asker = text_equal(pending->event, "request") &&
                       spec_check_user(record->creator, &(struct error){""});
    text_addf(&mail, "Subject: [resv] %s %s%s%s\n", record->id, describe(pending->event),
              names_asker ? " by " : "", names_asker ? record->creator : "");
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
                 pending->start && !(slot && slot_is_open_ended(record, slot))
                     ? moment_window(arena, pending->start, pending->end)
                     : slot_describe_window(arena, record, slot));
    add_line(&mail, "Flags:",
             text_trim(arena, arena_printf(arena, "%s %s", spec->access->magnetic ? "magnetic" : "",
                                           spec->access->flex ? "flex" : "")));
    add_line(&mail, "Users:", access_describe_users(arena, spec->access, ", "));
    for (size_t i = 0; slot && i < slot->n_shards; i++)
        add_shard(&mail, slot->shards[i]);
    if (is_about_request(record))
        add_request(&mail, record);
    text_addf(&mail, "\nFor more, run: resv show %s\n", record->id);
    return mail.bytes;
}
