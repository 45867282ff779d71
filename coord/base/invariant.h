/* For bugs, in release builds too. Bad input gets an error, never one of these. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

_Noreturn void invariant_failed(const char *condition, const char *file, int line);

/* Called with the message before the abort. The simulator prints its seed there. */
void invariant_on_failure(void (*report)(const char *message));

#define INVARIANT(condition) \
    ((condition) ? (void)0 : invariant_failed(#condition, __FILE__, __LINE__))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The heap, aborting when it is exhausted: the store makes a crash safe. Zeroed, except on growth.
 */
void *must_alloc(size_t size);
void *must_realloc(void *memory, size_t size);
void *must_memdup(const void *memory, size_t size);
char *must_strdup(const char *text);
