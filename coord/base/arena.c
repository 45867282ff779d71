#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/invariant.h"

/* Most arenas are small and short-lived. An arena and its first bytes are one block, of a size that
 * malloc serves from the thread's cache. */
#define OWN_BYTES 976
#define FIRST_CHUNK_BYTES 4000
#define CHUNK_BYTES_MAX (1 << 20)
#define KEPT_CHUNK_BYTES_MAX (128 << 10)

struct chunk {
    struct chunk *older;
    size_t size;
    char bytes[];
};

struct deferred {
    struct deferred *older;
    void (*release)(void *);
    void *object;
};

struct arena {
    struct chunk *chunk; /* the newest; NULL while its own bytes suffice */
    char *next, *end;    /* the room that is left */
    struct deferred *deferred;
    size_t used;
    char own[OWN_BYTES];
};

static _Thread_local size_t taken;

/* Takes further blocks from the chunk, or with NULL from the arena's own bytes. */
static void begin_chunk(struct arena *arena, struct chunk *chunk)
{
    size_t size = chunk ? chunk->size : OWN_BYTES;
    arena->chunk = chunk;
    arena->next = chunk ? chunk->bytes : arena->own;
    arena->end = arena->next + size;
    ASAN_POISON_MEMORY_REGION(arena->next, size);
}

static void begin_empty(struct arena *arena, struct chunk *chunk)
{
    arena->deferred = NULL;
    arena->used = 0;
    ASAN_POISON_MEMORY_REGION(arena->own, OWN_BYTES);
    begin_chunk(arena, chunk);
}

struct arena *arena_create(void)
{
    struct arena *arena = must_realloc(NULL, sizeof *arena);
    begin_empty(arena, NULL);
    return arena;
}

void arena_reset(struct arena *arena)
{
    for (struct deferred *deferred = arena->deferred; deferred; deferred = deferred->older)
        deferred->release(deferred->object);
    struct chunk *kept = arena->chunk;
    if (kept && kept->size > KEPT_CHUNK_BYTES_MAX)
        kept = NULL;
    for (struct chunk *chunk = arena->chunk, *older; chunk; chunk = older) {
        older = chunk->older;
        if (chunk != kept)
            free(chunk);
    }
    if (kept)
        kept->older = NULL;
    begin_empty(arena, kept);
}

void arena_destroy(struct arena *arena)
{
    if (!arena)
        return;
    arena_reset(arena);
    free(arena->chunk);
    free(arena);
}

size_t arena_used(const struct arena *arena)
{
    return arena->used;
}

size_t arena_taken(void)
{
    return taken;
}

/* Each block follows its size, so that an array can grow without a separate capacity. */
static void *take(struct arena *arena, size_t size)
{
    size_t total = sizeof(size_t) + ((size + 7) & ~(size_t)7);
    if ((size_t)(arena->end - arena->next) < total) {
        struct chunk *chunk = arena->chunk;
        size_t usual = chunk ? MIN(chunk->size * 2, CHUNK_BYTES_MAX) : FIRST_CHUNK_BYTES;
        chunk = must_realloc(NULL, sizeof *chunk + MAX(usual, total));
        *chunk = (struct chunk){.older = arena->chunk, .size = MAX(usual, total)};
        begin_chunk(arena, chunk);
    }
    size_t *block = (size_t *)arena->next;
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof *block + size);
    arena->next += total;
    arena->used += total;
    taken += total;
    *block = size;
    return block + 1;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

void *arena_memdup(struct arena *arena, const void *memory, size_t size)
{
    void *copy = take(arena, size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_memdup(arena, text, strlen(text) + 1);
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, arguments);
    INVARIANT(length >= 0);
    char *text = take(arena, (size_t)length + 1);
    if ((size_t)length < sizeof small)
        memcpy(text, small, (size_t)length + 1);
    else
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_reserve(struct arena *arena, void *array, size_t used, size_t needed)
{
    if (array && ((size_t *)array)[-1] >= needed)
        return array;
    void *grown = take(arena, MAX(needed * 2, 32));
    return array ? memcpy(grown, array, used) : grown;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *object)
{
    struct deferred *deferred = take(arena, sizeof *deferred);
    *deferred = (struct deferred){arena->deferred, release, object};
    arena->deferred = deferred;
}

static void destroy(void *arena)
{
    arena_destroy(arena);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    arena_defer(arena, destroy, other);
}
