#include "plan/update.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/record.h"

#define MAX_FAILED_DEFAULT 3
#define CHECKS_EXPECTED MINUTE
#define PERSON_EXPECTED HOUR

UpdatePart *update_part(const Record *record, const char *partition)
{
    PB_EACH (UpdatePart, part, record->update, parts)
        if (text_equal(part->partition, partition))
            return part;
    return NULL;
}

Turn *update_turn(const Record *record, uint64_t number)
{
    PB_EACH (Turn, turn, record->update, turns)
        if (turn->number == number)
            return turn;
    return NULL;
}

bool update_is_running(const Record *record, int64_t now)
{
    const Slot *slot = record->n_slots ? record->slots[0] : NULL;
    return record->spec->when_idle && record->phase == PHASE__LIVE && slot && slot->begun &&
           !slot->ended && now < slot->end;
}

/* Failed nodes stay out, so no more of them can fail than may be out. */
uint32_t update_max_failed(const Spec *spec)
{
    return MIN(spec->max_failed ? spec->max_failed : MAX_FAILED_DEFAULT, spec->rolling);
}

int64_t update_timeout_ms(const Policy *policy, const char *action)
{
    PB_EACH (NodeAction, known, policy, actions)
        if (text_equal(known->name, action))
            return (int64_t)known->timeout_ms;
    return ACTION_TIMEOUT_MS_DEFAULT;
}

int64_t update_turn_length(int64_t timeout_ms, const char *action, int64_t least_out,
                           bool until_released)
{
    int64_t timeout = timeout_ms / 1000 + 1;
    return MAX(MAX(action[0] ? timeout : 0, least_out), until_released ? PERSON_EXPECTED : 0) +
           MIN(timeout, CHECKS_EXPECTED);
}

const char *turn_stage_name(const Turn *turn)
{
    static const char *const names[] = {"draining", "acting", "held", "checking", "failed"};
    return turn_is_over(turn) ? "over" : names[turn->stage];
}

struct hostset update_hosts(struct arena *arena, const Record *record, const UpdatePart *part)
{
    struct words out = {0};
    PB_EACH (Turn, turn, record->update, turns)
        if (text_equal(turn->partition, part->partition))
            words_add(arena, &out, turn->node);
    struct hostset hosts = hostset_of_names(arena, out);
    const char *const lists[] = {part->waiting, part->done, part->skipped};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        hosts = hostset_union(arena, hosts, hostset_parse(arena, lists[i]));
    return hosts;
}

static uint32_t count_hosts(struct arena *arena, const char *list)
{
    return (uint32_t)hostset_count(hostset_parse(arena, list));
}

struct update_counts update_count(struct arena *arena, const Record *record)
{
    struct update_counts counts = {0};
    PB_EACH (UpdatePart, part, record->update, parts) {
        counts.waiting += count_hosts(arena, part->waiting);
        counts.done += count_hosts(arena, part->done);
        counts.skipped += count_hosts(arena, part->skipped);
    }
    PB_EACH (Turn, turn, record->update, turns)
        ++*(turn->stage == TURN__STAGE__FAILED ? &counts.failed : &counts.out);
    counts.total = counts.waiting + counts.done + counts.skipped + counts.failed + counts.out;
    return counts;
}

char *update_describe(struct arena *arena, const Record *record)
{
    struct update_counts counts = update_count(arena, record);
    const struct {
        uint32_t count;
        const char *word;
    } others[] = {{counts.out, "out"},
                  {counts.failed, "failed"},
                  {counts.skipped, "skipped"},
                  {counts.waiting, "waiting"}};
    struct text text = {.arena = arena};
    text_addf(&text, "%u of %u node%s done", counts.done, counts.total, text_plural(counts.total));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].count)
            text_addf(&text, ", %u %s", others[i].count, others[i].word);
    return text.bytes;
}

Slot *update_or_current_slot(struct arena *arena, const Record *record, int64_t now)
{
    Slot *slot = record_current_slot(record, now);
    if (!slot || !record->spec->when_idle)
        return slot;
    slot = pb_copy(arena, slot);
    PB_EACH (UpdatePart, part, record->update, parts) {
        struct hostset hosts = update_hosts(arena, record, part);
        Shard *shard = PB_NEW(arena, shard);
        shard->partition = part->partition;
        shard->nodes = hostset_fold(arena, hosts);
        shard->node_count = (uint32_t)hostset_count(hosts);
        shard->claim->version = 1;
        PB_ADD(arena, slot, shards, shard);
    }
    return slot;
}
