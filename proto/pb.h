/* The generated messages (the CamelCase types) in arenas.
 *
 * A message from pb_new, pb_unpack or pb_copy has no NULL in it outside a oneof: an absent string
 * is "" and an absent submessage is an empty one. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "generated/peer.pb-c.h"
#include "generated/policy.pb-c.h"
#include "generated/stored.pb-c.h"

typedef ProtobufCBinaryData Bytes;

void *pb_new(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* NULL unless the bytes decode, text is UTF-8, enums are known and times are in range. */
void *pb_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes);

/* Also NULL if the message would take more than `limit` bytes of memory. */
void *pb_unpack_within(struct arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes,
                       size_t limit);

Bytes pb_pack(struct arena *arena, const void *message);
void *pb_copy(struct arena *arena, const void *message);
bool pb_equal(struct arena *scratch, const void *a, const void *b);

/* The fields that this version does not know, at any depth, in a form that is only for comparing.
 */
Bytes pb_unknown_fields(struct arena *arena, const void *message);

Bytes pb_copy_bytes(struct arena *arena, Bytes bytes);
bool pb_bytes_equal(Bytes a, Bytes b);

/* For borrowed text in a message that is only packed or read: the generated fields are not const.
 */
static inline char *pb_text(const char *text)
{
    return (char *)text;
}

#define PB_NEW(arena, type) pb_new(arena, &type##__descriptor)
#define PB_UNPACK(arena, type, bytes) pb_unpack(arena, &type##__descriptor, bytes)

/* Appends to a repeated field whose array, if any, came from an arena. */
#define PB_ADD(arena, message, field, value) \
    ARENA_PUSH(arena, (message)->field, (message)->n_##field, value)

/* Lets `to` borrow the repeated field of the same name. */
#define PB_SHARE(to, from, field) ((to)->field = (from)->field, (to)->n_##field = (from)->n_##field)

/* Borrows a repeated field of strings, or lends it words. */
#define PB_WORDS(message, field) ((struct words){(message)->field, (message)->n_##field})
#define PB_SET_WORDS(message, field, list) \
    do { \
        struct words given = (list); \
        (message)->field = given.items; \
        (message)->n_##field = given.count; \
    } while (0)

/* Loops over a repeated field of messages or strings. */
#define PB_EACH(type, item, message, field) \
    for (type **item##_at = (message)->field, *item = NULL; \
         item##_at && item##_at < (message)->field + (message)->n_##field && (item = *item##_at); \
         item##_at++)
