/* Hashes and random numbers that are the same on every machine. Not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* SplitMix64: advances *state. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t z = (*state += UINT64_C(0x9E3779B97F4A7C15));
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return z ^ (z >> 31);
}

/* From low to high, both included. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(random_next(state) % (uint64_t)(high - low + 1));
}

/* FNV-1a, mixed. Pass one result as the seed of the next to hash several things. */
static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t hash = seed ^ UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001B3);
    return random_next(&hash);
}

static inline uint64_t hash_numbers(uint64_t seed, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t state = seed ^ (uint64_t)numbers[i];
        seed = random_next(&state);
    }
    return seed;
}

static inline uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}
