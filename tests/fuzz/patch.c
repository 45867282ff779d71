/* Any patch on any record. The input chooses every field of both from values that are likely to
 * meet, since random bytes would hardly ever name a slot's time or one of its hosts. */
#include "patch/patch.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "fuzz.h"

#define NOW INT64_C(1800000000)

struct input {
    struct arena *arena;
    const uint8_t *data;
    size_t left;
};

static uint8_t next_byte(struct input *input)
{
    if (!input->left)
        return 0;
    input->left--;
    return *input->data++;
}

static int64_t next_time(struct input *input)
{
    static const int64_t lengths[] = {1, HOUR, DAY, 400 * DAY, TIME_MAX - 1, TIME_FOREVER};
    uint8_t byte = next_byte(input);
    return byte < 64 ? lengths[byte % COUNT_OF(lengths)] : NOW + (byte - 96) * HOUR;
}

static const char *next_text(struct input *input, const char *field)
{
    static const char *const rules[] = {"FREQ=DAILY", "FREQ=HOURLY;COUNT=30", "FREQ=WEEKLY;COUNT=3",
                                        "FREQ=DAILY;UNTIL=20270101", "never"},
                             *const zones[] = {"UTC", "Europe/Berlin", "Pacific/Apia", "../x"},
                             *const hosts[] = {"n[1-4]", "n1", "n[3-9]", "n[", ""},
                             *const words[] = {"alpha", "beta", "", "a\tb"};
    uint8_t byte = next_byte(input);
    if (text_equal(field, "rule"))
        return rules[byte % COUNT_OF(rules)];
    if (text_equal(field, "zone"))
        return zones[byte % COUNT_OF(zones)];
    if (text_equal(field, "hosts") || text_equal(field, "nodes"))
        return hosts[byte % COUNT_OF(hosts)];
    return words[byte % COUNT_OF(words)];
}

static void fill(struct input *input, ProtobufCMessage *message, const char *name);

static void fill_value(struct input *input, const ProtobufCFieldDescriptor *field, const char *name,
                       void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        fill(input, *(void **)value = pb_new(input->arena, field->descriptor), name);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)value = next_text(input, name);
        break;
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)value = next_time(input);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)value = (uint64_t)(int8_t)next_byte(input);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        *(uint32_t *)value = next_byte(input) % 8U;
        break;
    default:
        *(int *)value = 1; /* a flag or an enum */
    }
}

/* Sets fields, or adds to them, until a byte says to stop. The value of a change goes by the name
 * of the field that it changes. */
static void fill(struct input *input, ProtobufCMessage *message, const char *name)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (uint8_t byte; (byte = next_byte(input)) >= 64;) {
        const ProtobufCFieldDescriptor *field = &type->fields[byte % type->n_fields];
        char *value = (char *)message + field->offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            /* All repeated fields here are of strings or messages. */
            size_t *count = (size_t *)((char *)message + field->quantifier_offset);
            ARENA_PUSH(input->arena, *(void ***)value, *count, NULL);
            value = (char *)(*(void ***)value + *count - 1);
        }
        fill_value(input, field, text_equal(field->name, "value") ? name : field->name, value);
    }
}

/* It keeps to what record_unpack ensures of slots, and to nothing else. */
static Record *make_record(struct input *input)
{
    Record *record = PB_NEW(input->arena, record);
    uint8_t shape = next_byte(input);
    record->id = "R1.alpha";
    record->spec->need->min_nodes = record->spec->need->max_nodes = 4;
    record->spec->series->rule = shape & 8 ? pb_text(next_text(input, "rule")) : "";
    record->spec->series->zone = shape & 8 ? pb_text(next_text(input, "zone")) : "";
    record->spec->series->duration = HOUR;
    record->spec->series->endless = (shape & 16) != 0;
    record->last_slot_number = shape & 32 ? 7 : 0;
    for (uint32_t i = 0; i < (shape & 7U); i++) {
        Slot *slot = PB_NEW(input->arena, slot);
        slot->number = record->last_slot_number ? i + 1 : 0;
        slot->start = NOW - HOUR + DAY * i;
        PB_ADD(input->arena, slot, shards, PB_NEW(input->arena, shard));
        slot->shards[0]->nodes = "n[1-4]";
        if (shape & 64)
            fill(input, &slot->base, "");
        slot->start = MIN(slot->start, TIME_MAX - 1);
        slot->end = MIN(MAX(slot->end, slot->start + 2 * HOUR), TIME_MAX);
        PB_ADD(input->arena, record, slots, slot);
    }
    if (shape & 128)
        fill(input, &record->spec->base, "");
    return record;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    struct input input = {arena, data, MIN(size, 500)};
    const Record *record = make_record(&input), *record_before = pb_copy(arena, record);
    Patch *patch = PB_NEW(arena, patch);
    fill(&input, &patch->base, "");
    const Patch *patch_before = pb_copy(arena, patch);
    Failure failure = FAILURE__INIT;
    const Alter *alter = patch_apply(arena, patch, record, NOW, 7 * DAY, &failure);
    INVARIANT(!alter != !failure.status && text_is_utf8(failure.message));
    INVARIANT(pb_equal(arena, record, record_before) && pb_equal(arena, patch, patch_before));
    /* The result is sent to the owner, so it must decode. */
    INVARIANT(!alter || PB_UNPACK(arena, alter, pb_pack(arena, alter)));
    arena_destroy(arena);
    return 0;
}
