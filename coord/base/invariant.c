#include "base/invariant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void (*reporter)(const char *message);

void invariant_on_failure(void (*report)(const char *message))
{
    reporter = report;
}

void invariant_failed(const char *condition, const char *file, int line)
{
    char message[512];
    snprintf(message, sizeof message, "%s:%d: broken invariant: %s", file, line, condition);
    fprintf(stderr, "%s\n", message);
    if (reporter)
        reporter(message);
    abort();
}

void *must_alloc(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    INVARIANT(memory != NULL);
    return memory;
}

void *must_realloc(void *memory, size_t size)
{
    memory = realloc(memory, size ? size : 1);
    INVARIANT(memory != NULL);
    return memory;
}

void *must_memdup(const void *memory, size_t size)
{
    void *copy = must_realloc(NULL, size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *must_strdup(const char *text)
{
    return must_memdup(text, strlen(text) + 1);
}
