#include "partition/admission.h"

#include <stdlib.h>

#include "base/hash.h"
#include "partition/state.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"

#define KEPT_MS 60000

struct admission {
    UT_hash_handle hh;
    uint64_t key; /* a hash of access and booker; also the ticket of the effect */
    struct arena *arena;
    const Access *access;
    const char *booker;
    Bytes answer; /* packed, on the heap */
    bool has_answer, asking;
    uint64_t asked;   /* how often the scheduler has been asked */
    uint64_t booking; /* the booking that asked last */
    struct deferred *deferred;
    struct timer timer;
};

static uint64_t key_of(struct core *core, const Access *access, const char *booker)
{
    Bytes bytes = pb_pack(core->arena, access);
    return hash_bytes(hash_text(0, booker), bytes.data, bytes.len);
}

static bool is_needed(const struct core *core, const Access *access)
{
    return !core->config->calendar_only && (access->n_users || access->n_accounts);
}

static struct admission *find(struct core *core, uint64_t key)
{
    struct admission *found;
    HASH_FIND(hh, core->partition->scheduler.admissions, &key, sizeof key, found);
    return found;
}

static void forget(struct core *core, struct timer *timer)
{
    struct admission *admission = CONTAINER_OF(timer, struct admission, timer);
    timer_cancel(core, timer);
    deferred_discard(&admission->deferred);
    HASH_DEL(core->partition->scheduler.admissions, admission);
    free(admission->answer.data);
    arena_destroy(admission->arena);
}

static void ask(struct core *core, struct admission *admission)
{
    timer_cancel(core, &admission->timer);
    admission->asking = true;
    admission->asked++;
    core->partition->scheduler.calls++;
    outbox_add_now(core, (struct effect){EFFECT_ADMISSION, admission->booker, admission->key,
                                         pb_pack(core->arena, admission->access)});
}

bool admission_defer(struct core *core, const struct peer *from, const Message *message,
                     const Access *access, const char *booker, uint64_t booking, handler_fn *resume)
{
    if (!is_needed(core, access))
        return false;
    uint64_t key = key_of(core, access, booker);
    struct admission *admission = find(core, key);
    if (!admission) {
        struct arena *arena = arena_create();
        admission = ARENA_NEW(arena, struct admission);
        *admission = (struct admission){.key = key,
                                        .arena = arena,
                                        .access = pb_copy(arena, access),
                                        .booker = arena_strdup(arena, booker)};
        HASH_ADD(hh, core->partition->scheduler.admissions, key, sizeof key, admission);
    }
    if (admission->has_answer &&
        (!booking || (booking == admission->booking && !admission->asking)))
        return false;
    deferred_add(core, &admission->deferred, from, message, admission->asked + 1, resume);
    admission->booking = booking;
    if (!admission->asking)
        ask(core, admission);
    return true;
}

bool admission_has_deferred(struct core *core, const struct peer *from, const Message *message,
                            const Access *access, const char *booker)
{
    const struct admission *admission =
        is_needed(core, access) ? find(core, key_of(core, access, booker)) : NULL;
    return admission && deferred_has(admission->deferred, from, message);
}

const Admission *admission_find(struct core *core, const Access *access, const char *booker)
{
    const struct admission *admission =
        is_needed(core, access) ? find(core, key_of(core, access, booker)) : NULL;
    return admission && admission->has_answer ? PB_UNPACK(core->arena, admission, admission->answer)
                                              : NULL;
}

bool admission_admits(const Admission *admission, const Job *job)
{
    return text_equal(job->user, "root") ||
           (!words_have(admission->denied, admission->n_denied, job->user) &&
            (!admission->n_users || words_have(admission->users, admission->n_users, job->user)) &&
            (!admission->n_accounts ||
             words_have(admission->accounts, admission->n_accounts, job->account)));
}

void admission_on_answer(struct core *core, const struct event *event)
{
    struct admission *admission = find(core, event->ticket);
    INVARIANT(admission && admission->asking);
    Bytes bytes = pb_pack(core->arena, event->admission);
    free(admission->answer.data);
    admission->answer = (Bytes){bytes.len, bytes.len ? must_memdup(bytes.data, bytes.len) : NULL};
    admission->has_answer = true;
    admission->asking = false;
    deferred_resume(core, &admission->deferred, admission->asked);
    admission->has_answer = !event->admission->failed;
    if (admission->deferred)
        ask(core, admission);
    else
        timer_set(core, &admission->timer, MIN(KEPT_MS, core->config->audit_ms), forget);
}

void admission_destroy(struct core *core)
{
    while (core->partition->scheduler.admissions)
        forget(core, &core->partition->scheduler.admissions->timer);
}
