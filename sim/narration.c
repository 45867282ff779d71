#include "sim/narration.h"

#include <inttypes.h>

#include "base/invariant.h"
#include "sim/world.h"

#define SLOTS_TOLD_MAX 3

char *narrate_stamp(struct arena *arena, const Stamp *stamp)
{
    return arena_printf(arena, "%" PRIu64 "/%s.%" PRIu64, stamp->round, stamp->peer,
                        stamp->version);
}

static void add_seats(struct text *text, const char *label, Seat *const *seats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_addf(text, "%s%s", i ? "," : label, seats[i]->peer);
}

static void add_slots(struct text *text, Slot *const *slots, size_t count)
{
    for (size_t i = 0; i < MIN(count, SLOTS_TOLD_MAX); i++) {
        const Slot *slot = slots[i];
        text_addf(text, " [%" PRId64 "s-%" PRId64 "s%s", slot->start - SIM_EPOCH_MS / 1000,
                  slot->end - SIM_EPOCH_MS / 1000, slot->ended ? " ended" : "");
        PB_EACH (Shard, shard, slot, shards)
            text_addf(text, " %s%s%s", shard->nodes[0] ? shard->nodes : shard->partition,
                      shard->claim->version ? "" : "(absent)", shard->trouble[0] ? "(!)" : "");
        text_add(text, "]");
    }
    if (count > SLOTS_TOLD_MAX)
        text_addf(text, " and %zu more", count - SLOTS_TOLD_MAX);
}

static void add_turns(struct text *text, Turn *const *turns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_addf(
            text, " turn %d: %s %s%s;", (int)turns[i]->number, turns[i]->node,
            protobuf_c_enum_descriptor_get_value(&turn__stage__descriptor, (int)turns[i]->stage)
                ->name,
            turns[i]->is_released ? " released" : "");
}

static char *narrate_update_report(struct arena *arena, const UpdateReport *report)
{
    struct text text = {.arena = arena};
    text_addf(&text, "ready: %s;",
              report->has_only_unusable ? "never"
                                        : text_join(arena, report->ready, report->n_ready, ","));
    add_turns(&text, report->turns, report->n_turns);
    return text.bytes;
}

static char *narrate_record(struct arena *arena, Bytes bytes)
{
    static const char *const phases[] = {"live",      "finished", "deleted", "aborted",
                                         "requested", "rejected", "lapsed"};
    const Record *record = bytes.len ? PB_UNPACK(arena, record, bytes) : NULL;
    struct text text = {.arena = arena};
    if (!record)
        return "no record";
    text_addf(&text, "%s at %s, %s, owner %s", record->id, narrate_stamp(arena, record->stamp),
              phases[record->phase], record->owner);
    add_seats(&text, ", jury ", record->jury, record->n_jury);
    add_seats(&text, " and ", record->next_jury, record->n_next_jury);
    add_slots(&text, record->slots, record->n_slots);
    add_turns(&text, record->update->turns, record->update->n_turns);
    text_add(&text, record->update->is_stopped ? " stopped" : "");
    return text.bytes;
}

static const char *body_name(const ProtobufCMessage *message, unsigned body)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(message->descriptor, body);
    return field ? field->name : "nothing";
}

char *narrate_request(struct arena *arena, const Request *request)
{
    struct text text = {.arena = arena};
    text_addf(&text, "%s%s%s", body_name(&request->base, request->body_case),
              request->id[0] ? " " : "", request->id);
    if (request->body_case != REQUEST__BODY_CREATE && request->body_case != REQUEST__BODY_ALTER)
        return text.bytes;
    bool creates = request->body_case == REQUEST__BODY_CREATE;
    const Spec *spec = creates ? request->create->spec : request->alter->spec;
    text_addf(&text, " %s%s", creates ? spec->name : spec->reason,
              spec->kind == KIND__MAINTENANCE ? ", maintenance" : "");
    if (spec->need->max_nodes)
        text_addf(&text, ", %u nodes", spec->need->max_nodes);
    PB_EACH (Share, share, spec->need, shares)
        text_addf(&text, ", %s:%s%s", share->partition,
                  share->count ? arena_printf(arena, "%u", share->count) : share->hosts,
                  share->job[0] ? "job" : "");
    PB_EACH (char, partition, spec->need, partitions)
        text_addf(&text, ", in %s", partition);
    add_slots(&text, creates ? request->create->slots : request->alter->slots,
              creates ? request->create->n_slots : request->alter->n_slots);
    return text.bytes;
}

char *narrate_reply(struct arena *arena, const Reply *reply)
{
    if (reply->failure->status)
        return arena_printf(arena, "%s (%.*s)", reply->failure->code,
                            (int)strcspn(reply->failure->message, "\n"), reply->failure->message);
    return reply->n_records == 1 ? narrate_record(arena, reply->records[0])
                                 : arena_printf(arena, "%zu records", reply->n_records);
}

static const char *details(struct arena *arena, const Message *message)
{
    static const char *const verdicts[] = {"yes", "taken", "denied", "never"};
    switch (message->body_case) {
    case MESSAGE__BODY_OFFER:
        return message->offer->n_slots
                   ? arena_printf(arena, "%u free", message->offer->slots[0]->free)
                   : message->offer->refusal;
    case MESSAGE__BODY_HOLD:
        return narrate_stamp(arena, message->hold->stamp);
    case MESSAGE__BODY_HELD:
        return verdicts[message->held->verdict];
    case MESSAGE__BODY_PREPARE:
        return narrate_stamp(arena, message->prepare->ballot);
    case MESSAGE__BODY_PROMISE:
        return arena_printf(arena, "%s, having %s", narrate_stamp(arena, message->promise->ballot),
                            narrate_record(arena, message->promise->record));
    case MESSAGE__BODY_ACCEPTED:
    case MESSAGE__BODY_LEARNED:
    case MESSAGE__BODY_QUERY:
    case MESSAGE__BODY_AWAIT:
        return narrate_stamp(arena, message->accepted); /* These bodies share one union member. */
    case MESSAGE__BODY_REJECTED:
        return narrate_stamp(arena, message->rejected->stamp);
    case MESSAGE__BODY_ASK:
        return narrate_stamp(arena, message->ask->stamp);
    case MESSAGE__BODY_REPORT:
        return message->report->final ? "final" : narrate_stamp(arena, message->report->accepted);
    case MESSAGE__BODY_FORWARD:
        return narrate_request(arena, message->forward->request);
    case MESSAGE__BODY_LOCAL:
        return narrate_request(arena, message->local);
    case MESSAGE__BODY_UPDATE_REPORT:
        return narrate_update_report(arena, message->update_report);
    case MESSAGE__BODY_REPLY:
        return narrate_reply(arena, message->reply);
    default:
        return "";
    }
}

char *narrate_message(struct arena *arena, const Message *message)
{
    const char *name = body_name(&message->base, message->body_case);
    if (message->body_case == MESSAGE__BODY_PING || message->body_case == MESSAGE__BODY_PONG)
        return NULL;
    if (message->body_case == MESSAGE__BODY_WRITE || message->body_case == MESSAGE__BODY_CHOSEN)
        return arena_printf(arena, "%s %s", name, narrate_record(arena, message->write));
    return arena_printf(arena, "%s %s%s%s", name, message->id, message->id[0] ? " " : "",
                        details(arena, message));
}
