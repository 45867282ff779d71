/* Memory that is freed all at once. Whatever takes an arena returns results that live in it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct arena;

/* The caller owns the result. Destroy accepts NULL. */
struct arena *arena_create(void);
void arena_destroy(struct arena *arena);

/* Frees the contents and keeps the arena. */
void arena_reset(struct arena *arena);
size_t arena_used(const struct arena *arena);

/* The bytes that this thread has ever taken from any arena. Nearly all work takes some, so this
 * measures work without a clock. */
size_t arena_taken(void);

/* Zeroed, aligned to 8 bytes, and never NULL. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_memdup(struct arena *arena, const void *memory, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments);
__attribute__((format(printf, 2, 3))) char *arena_printf(struct arena *arena, const char *format,
                                                         ...);

/* Makes room for `needed` bytes in an array that is NULL or came from an arena. Keeps `used`. */
void *arena_reserve(struct arena *arena, void *array, size_t used, size_t needed);

/* Calls release(object) when the contents are freed, the latest first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *object);

/* Destroys `other`, which may be NULL, when the contents are freed. */
void arena_adopt(struct arena *arena, struct arena *other);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
#define ARENA_PUSH(arena, array, count, value) \
    do { \
        __typeof__(*(array)) pushed = (value); \
        (array) = arena_reserve(arena, array, (count) * sizeof(__typeof__(pushed)), \
                                ((count) + 1) * sizeof(__typeof__(pushed))); \
        (array)[(count)++] = pushed; \
    } while (0)
