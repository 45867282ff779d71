#include "web/rates.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/invariant.h"

#define BUCKETS 16384
#define INTERVAL_US (INT64_C(1000000) / RATE_PER_SECOND)

struct rates {
    uint64_t seed;
    _Atomic int64_t paid_until_us[BUCKETS]; /* when the requests so far are within the rate */
};

struct rates *rates_create(struct arena *arena)
{
    struct rates *rates = ARENA_NEW(arena, struct rates);
    arc4random_buf(&rates->seed, sizeof rates->seed);
    return rates;
}

bool rates_admit(struct rates *rates, const char *caller, int64_t now_us)
{
    _Atomic int64_t *bucket = &rates->paid_until_us[hash_text(rates->seed, caller) % BUCKETS];
    int64_t before = *bucket, after;
    do {
        after = MAX(before, now_us) + INTERVAL_US;
        if (after - now_us > RATE_BURST * INTERVAL_US)
            return false;
    } while (!atomic_compare_exchange_weak(bucket, &before, after));
    return true;
}
