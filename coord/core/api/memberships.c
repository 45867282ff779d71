#include "api/memberships.h"

#include "api/state.h"
#include "owner/gather.h"
#include "partition/admission.h"
#include "partition/polling.h"
#include "plan/spec.h"
#include "runtime/reply.h"

#define ASK_MS 3000
#define KEPT_MS 60000
#define KEPT_IF_SILENT_MS 10000
#define USERS_KEPT_MAX 10000

struct known_accounts {
    struct task task;
    UT_hash_handle hh;
    char *user;
    struct words accounts, silent;
};

struct inquiry {
    struct task task;
    char *user;
    void (*done)(void *parent, struct words accounts, struct words silent);
};

static struct known_accounts *find(struct core *core, const char *user)
{
    struct known_accounts *known;
    HASH_FIND_STR(core->api->known_accounts, user, known);
    return known;
}

static void unlink_known(void *task)
{
    struct known_accounts *known = task;
    HASH_DEL(known->task.core->api->known_accounts, known);
}

static struct known_accounts *remember(struct core *core, const char *user)
{
    struct known_accounts *old = find(core, user);
    if (old || HASH_COUNT(core->api->known_accounts) == USERS_KEPT_MAX)
        task_end(old ? old : core->api->known_accounts);
    struct known_accounts *known = task_start(core, NULL, sizeof *known);
    known->task.unlink = unlink_known;
    known->user = arena_strdup(known->task.arena, user);
    HASH_ADD_STR(core->api->known_accounts, user, known);
    return known;
}

static void finish(struct inquiry *inquiry, const struct known_accounts *known)
{
    task_end(inquiry);
    inquiry->done(inquiry->task.parent, known->accounts, known->silent);
}

static void on_gathered(void *task, const struct fanout *fanout)
{
    struct inquiry *inquiry = task;
    struct core *core = inquiry->task.core;
    struct known_accounts *known = remember(core, inquiry->user);
    struct arena *arena = known->task.arena;
    for (size_t i = 0; i < fanout->count; i++) {
        const Message *answer = fanout->questions[i].answer;
        if (answer && !answer->reply->failure->status)
            words_add_copies(arena, &known->accounts,
                             PB_WORDS(answer->reply->memberships, accounts));
        else
            words_add(arena, &known->silent, arena_strdup(arena, fanout->questions[i].name));
    }
    words_sort(&known->accounts);
    task_wake_in(&known->task,
                 MIN(known->silent.count ? KEPT_IF_SILENT_MS : KEPT_MS, core->config->audit_ms),
                 task_end);
    finish(inquiry, known);
}

static void ask(void *task)
{
    struct inquiry *inquiry = task;
    struct core *core = inquiry->task.core;
    const struct known_accounts *known = find(core, inquiry->user);
    if (known) {
        finish(inquiry, known);
        return;
    }
    Request *request = PB_NEW(core->arena, request);
    request->body_case = REQUEST__BODY_MEMBERSHIPS;
    request->memberships = PB_NEW(core->arena, memberships);
    request->memberships->user = inquiry->user;
    gather_local(&inquiry->task, peers_active(core), "", request, ASK_MS, on_gathered);
}

void memberships_start(struct task *parent, const char *user,
                       void (*done)(void *parent, struct words accounts, struct words silent))
{
    struct inquiry *inquiry = task_start(parent->core, parent, sizeof *inquiry);
    inquiry->user = arena_strdup(inquiry->task.arena, user);
    inquiry->done = done;
    task_wake_in(&inquiry->task, 0, ask);
}

void memberships_on_local(struct core *core, const struct peer *from, const Message *message)
{
    char *user = message->local->memberships->user;
    Access *access = PB_NEW(core->arena, access);
    struct error error;
    PB_ADD(core->arena, access, users, user);
    bool can_ask = !polling_trouble(core)[0] && polling_status(core).seen;
    if (!spec_check_user(user, &error) ||
        admission_has_deferred(core, from, message, access, user) ||
        (can_ask && admission_defer(core, from, message, access, user, 0, memberships_on_local)))
        return;
    const Admission *admission = admission_find(core, access, user);
    bool is_known = admission ? !admission->failed : can_ask;
    Reply *reply = is_known ? reply_new(core)
                            : reply_failure(core, FAILURE__STATUS__UNKNOWN, "scheduler_down",
                                            "its scheduler does not answer");
    if (admission)
        PB_SET_WORDS(reply->memberships, accounts, PB_WORDS(admission, own_accounts));
    reply_send(core, (struct origin){from, message->ticket}, reply);
}
