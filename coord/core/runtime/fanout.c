#include "runtime/fanout.h"

#include "runtime/outbox.h"
#include "runtime/state.h"

/* Large questions take long to answer, and are repeated less often. */
#define BYTES_PER_TICK 50000
#define TICKS_MAX 10
#define KEEP_ALIVE_TICKS_MAX 3

static void unlink_fanout(void *task)
{
    struct fanout *fanout = task;
    HASH_DEL(fanout->task.core->runtime->fanouts, fanout);
}

struct fanout *fanout_new(struct task *parent, Message__BodyCase expected, int64_t timeout_ms,
                          void (*done)(void *parent, const struct fanout *fanout))
{
    struct core *core = parent->core;
    struct fanout *fanout = task_start(core, parent, sizeof *fanout);
    fanout->task.unlink = unlink_fanout;
    fanout->ticket = ++core->runtime->last_ticket;
    fanout->expected = expected;
    fanout->deadline_ms = core->clock->now_ms + timeout_ms;
    fanout->done = done;
    HASH_ADD(hh, core->runtime->fanouts, ticket, sizeof fanout->ticket, fanout);
    return fanout;
}

static void add_copied(struct fanout *fanout, const char *peer, Message *copy)
{
    struct arena *arena = fanout->task.arena;
    struct question question = {.peer = peers_find(fanout->task.core, peer),
                                .name = arena_strdup(arena, peer),
                                .message = copy};
    copy->ticket = fanout->ticket;
    fanout->bytes += protobuf_c_message_get_packed_size(&copy->base);
    ARENA_PUSH(arena, fanout->questions, fanout->count, question);
}

void fanout_add(struct fanout *fanout, const char *peer, const Message *message)
{
    add_copied(fanout, peer, pb_copy(fanout->task.arena, message));
}

void fanout_add_all(struct fanout *fanout, struct words peers, const Message *message)
{
    Message *copy = pb_copy(fanout->task.arena, message);
    for (size_t i = 0; i < peers.count; i++)
        add_copied(fanout, peers.items[i], copy);
}

static bool is_over(const struct fanout *fanout)
{
    const struct core *core = fanout->task.core;
    if (core->clock->now_ms >= fanout->deadline_ms)
        return true;
    for (size_t i = 0; i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        if (!question->answer &&
            (peer_is_up(question->peer) || core->clock->now_ms < fanout->waits_for_down_until_ms))
            return fanout->enough && fanout->enough(fanout->task.parent, fanout);
    }
    return true;
}

static void finish(void *task)
{
    struct fanout *fanout = task;
    task_end(fanout);
    fanout->done(fanout->task.parent, fanout);
}

static void ask(struct fanout *fanout)
{
    for (size_t i = 0; i < fanout->count; i++) {
        const struct question *question = &fanout->questions[i];
        if (!question->answer)
            peers_expect(fanout->task.core, question->peer);
        if (!question->answer || fanout->keeps_alive)
            outbox_send(fanout->task.core, question->peer, question->message);
    }
}

static void tick(void *task)
{
    struct fanout *fanout = task;
    if (is_over(fanout)) {
        finish(fanout);
        return;
    }
    size_t pause = MIN(1 + fanout->bytes / BYTES_PER_TICK,
                       fanout->keeps_alive ? KEEP_ALIVE_TICKS_MAX : TICKS_MAX);
    if (++fanout->ticks % pause == 0)
        ask(fanout);
    task_wake_in(&fanout->task, RESEND_MS, tick);
}

void fanout_start(struct fanout *fanout)
{
    ask(fanout);
    task_wake_in(&fanout->task, is_over(fanout) ? 0 : RESEND_MS, tick);
}

void fanout_on_answer(struct core *core, const struct peer *from, const Message *message)
{
    struct fanout *fanout;
    HASH_FIND(hh, core->runtime->fanouts, &message->ticket, sizeof message->ticket, fanout);
    if (!fanout || message->body_case != fanout->expected)
        return;
    for (size_t i = 0; i < fanout->count; i++) {
        struct question *question = &fanout->questions[i];
        if (question->peer != from || question->answer)
            continue;
        question->answer = pb_copy(fanout->task.arena, message);
        question->incarnation = from->incarnation;
        if (is_over(fanout))
            finish(fanout);
        return;
    }
}
