#include "sim/shell_calls.h"

#include "base/id.h"
#include "patch/patch.h"
#include "sim/host.h"
#include "sim/users.h"

/* The effect's bytes follow it. */
struct header {
    enum effect_kind kind;
    uint64_t ticket;
    char name[ID_LENGTH_MAX + 1];
};

/* Here a rule is "EVERY=seconds". */
static Expansion *expand(struct arena *arena, Bytes bytes)
{
    Expansion *expansion = PB_UNPACK(arena, expansion, bytes);
    const Series *series = expansion->series;
    int64_t period = strtoll(series->rule + strlen("EVERY="), NULL, 10);
    for (int64_t start = series->first_start; start < expansion->until; start += period) {
        if (expansion->n_starts == expansion->limit)
            expansion->until = start;
        else if (start >= series->booked_until)
            PB_ADD(arena, expansion, starts, start);
    }
    return expansion;
}

static void on_due(struct world *world, struct host *host, const void *data, size_t size)
{
    struct arena *arena = world->scratch;
    const struct header *header = data;
    Bytes bytes = {size - sizeof *header, (uint8_t *)(header + 1)};
    struct event event = {.name = header->name, .ticket = header->ticket};
    if (header->kind == EFFECT_ADMIT) {
        event.kind = EVENT_ADMITTED;
        event.text = users_hook_refusal(PB_UNPACK(arena, admit_call, bytes));
    } else if (header->kind == EFFECT_PATCH) {
        const PatchCall *call = PB_UNPACK(arena, patch_call, bytes);
        Failure *failure = PB_NEW(arena, failure);
        event.kind = EVENT_PATCHED;
        event.alter =
            patch_apply(arena, call->patch, call->current, call->now, call->horizon, failure);
        event.failure = failure;
    } else {
        event.kind = header->kind == EFFECT_EXPAND ? EVENT_EXPANDED : EVENT_RULE_EXPANDED;
        event.expansion = expand(arena, bytes);
        event.text =
            header->kind == EFFECT_EXPAND && host->fails_expansions ? "no such zone" : NULL;
    }
    host_step(host, event);
}

void shell_calls_start(struct host *host, const struct effect *effect)
{
    struct header header = {effect->kind, effect->ticket, ""};
    struct text data = {.arena = host->world->scratch};
    memcpy(header.name, effect->name, strlen(effect->name));
    text_append(&data, (char *)&header, sizeof header);
    text_append(&data, (char *)effect->bytes.data, effect->bytes.len);
    int64_t delay_ms = effect->kind == EFFECT_ADMIT ? world_between(host->world, 1, 300) : 1;
    world_schedule_for_core(host, delay_ms, on_due, data.bytes, data.length);
}
