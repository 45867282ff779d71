#include "proto/pb.h"

#include <string.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/text.h"

/* An empty submessage is 2 bytes on the wire and a whole struct in memory. */
#define UNPACK_GROWTH_MAX 64
#define UNPACK_BYTES_MIN (4 << 20)

struct budget {
    struct arena *arena;
    size_t limit;
};

static bool is_spent(const struct budget *budget)
{
    return arena_used(budget->arena) > budget->limit;
}

static void *allocate(void *context, size_t size)
{
    struct budget *budget = context;
    return is_spent(budget) || size > budget->limit ? NULL : arena_alloc(budget->arena, size);
}

static void release(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static void *member(void *message, unsigned offset)
{
    return (char *)message + offset;
}

static bool is_plain_submessage(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_MESSAGE && field->label != PROTOBUF_C_LABEL_REPEATED &&
           !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF);
}

void *pb_new(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (is_plain_submessage(field))
            *(void **)member(message, field->offset) = pb_new(arena, field->descriptor);
    }
    return message;
}

static bool complete(struct budget *budget, ProtobufCMessage *message);

static bool complete_value(struct budget *budget, const ProtobufCFieldDescriptor *field,
                           void *values, size_t index)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return text_is_utf8(((char **)values)[index]);
    case PROTOBUF_C_TYPE_ENUM:
        return protobuf_c_enum_descriptor_get_value(field->descriptor, ((int *)values)[index]);
    case PROTOBUF_C_TYPE_INT64:
        return ((int64_t *)values)[index] >= 0 && ((int64_t *)values)[index] <= TIME_FOREVER;
    case PROTOBUF_C_TYPE_MESSAGE: {
        ProtobufCMessage **child = (ProtobufCMessage **)values + index;
        if (*child)
            return complete(budget, *child);
        *child = pb_new(budget->arena, field->descriptor);
        return !is_spent(budget);
    }
    default:
        return true;
    }
}

/* Sets *values to the field's values, and returns how many there are. */
static size_t values_of(void *message, const ProtobufCFieldDescriptor *field, void **values)
{
    *values = member(message, field->offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *values = *(void **)*values;
        return *(size_t *)member(message, field->quantifier_offset);
    }
    return !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
           *(uint32_t *)member(message, field->quantifier_offset) == field->id;
}

static bool complete(struct budget *budget, ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *values;
        size_t count = values_of(message, field, &values);
        for (size_t k = 0; k < count; k++)
            if (!complete_value(budget, field, values, k))
                return false;
    }
    return true;
}

void *pb_unpack_within(struct arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes,
                       size_t limit)
{
    size_t allowed = MIN(UNPACK_BYTES_MIN + bytes.len * UNPACK_GROWTH_MAX, limit);
    struct budget budget = {arena, arena_used(arena) + allowed};
    ProtobufCAllocator allocator = {allocate, release, &budget};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
    return message && complete(&budget, message) ? message : NULL;
}

void *pb_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes)
{
    return pb_unpack_within(arena, type, bytes, DECODED_BYTES_MAX);
}

Bytes pb_pack(struct arena *arena, const void *message)
{
    Bytes bytes = {.len = protobuf_c_message_get_packed_size(message)};
    bytes.data = arena_alloc(arena, bytes.len);
    protobuf_c_message_pack(message, bytes.data);
    return bytes;
}

static size_t value_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(Bytes);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static void copy_values(struct arena *arena, const ProtobufCFieldDescriptor *field, void *values,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (field->type == PROTOBUF_C_TYPE_STRING && ((char **)values)[i][0]) {
            ((char **)values)[i] = arena_strdup(arena, ((char **)values)[i]);
        } else if (field->type == PROTOBUF_C_TYPE_STRING) {
            ((char **)values)[i] = "";
        } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
            ((Bytes *)values)[i] = pb_copy_bytes(arena, ((Bytes *)values)[i]);
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            void **child = (void **)values + i;
            *child = *child ? pb_copy(arena, *child) : pb_new(arena, field->descriptor);
        }
    }
}

void *pb_copy(struct arena *arena, const void *message)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    ProtobufCMessage *copy = arena_memdup(arena, message, type->sizeof_message);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        void *values;
        size_t count = values_of(copy, field, &values);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            values = *(void **)member(copy, field->offset) =
                count ? arena_memdup(arena, values, count * value_size(field->type)) : NULL;
        copy_values(arena, field, values, count);
    }
    /* Fields of a later version must survive a trip through this one. */
    size_t size = copy->n_unknown_fields * sizeof *copy->unknown_fields;
    copy->unknown_fields = size ? arena_memdup(arena, copy->unknown_fields, size) : NULL;
    for (unsigned i = 0; size && i < copy->n_unknown_fields; i++) {
        ProtobufCMessageUnknownField *unknown = &copy->unknown_fields[i];
        unknown->data = arena_memdup(arena, unknown->data, unknown->len);
    }
    return copy;
}

bool pb_equal(struct arena *scratch, const void *a, const void *b)
{
    return pb_bytes_equal(pb_pack(scratch, a), pb_pack(scratch, b));
}

static void append(struct arena *arena, Bytes *bytes, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ARENA_PUSH(arena, bytes->data, bytes->len, ((const uint8_t *)data)[i]);
}

static void add_unknown_fields(struct arena *arena, ProtobufCMessage *message, Bytes *found)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        append(arena, found, message->descriptor->name, strlen(message->descriptor->name));
        append(arena, found, &unknown->tag, sizeof unknown->tag);
        append(arena, found, unknown->data, unknown->len);
    }
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void *values;
        size_t count = values_of(message, field, &values);
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++)
            if (((ProtobufCMessage **)values)[k])
                add_unknown_fields(arena, ((ProtobufCMessage **)values)[k], found);
    }
}

Bytes pb_unknown_fields(struct arena *arena, const void *message)
{
    Bytes found = {0};
    add_unknown_fields(arena, (ProtobufCMessage *)message, &found);
    return found;
}

Bytes pb_copy_bytes(struct arena *arena, Bytes bytes)
{
    return (Bytes){bytes.len, bytes.len ? arena_memdup(arena, bytes.data, bytes.len) : NULL};
}

bool pb_bytes_equal(Bytes a, Bytes b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}
