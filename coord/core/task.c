#include "core/task.h"

#include "core/outbox.h"
#include "core/peers.h"

#define PARKED_MAX 4096

void *task_start(struct core *core, struct task *parent, size_t size)
{
    struct arena *arena = arena_create();
    struct task *task = arena_alloc(arena, size);
    *task = (struct task){.core = core, .arena = arena, .parent = parent};
    list_append(&core->tasks, &task->link);
    if (parent) {
        task_end_child(parent);
        parent->child = task;
    }
    return task;
}

void task_end_child(struct task *task)
{
    if (task->child)
        task_end(task->child);
}

void task_end(void *pointer)
{
    struct task *task = pointer;
    INVARIANT(link_is_listed(&task->link));
    link_remove(&task->link);
    task_end_child(task);
    timer_cancel(task->core, &task->timer);
    if (task->parent)
        task->parent->child = NULL;
    if (task->unlink)
        task->unlink(task);
    arena_adopt(task->core->arena, task->arena);
}

static void fire(struct core *core, struct timer *timer)
{
    (void)core;
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    task->wake(task);
}

void task_wake_in(struct task *task, int64_t delay_ms, void (*wake)(void *task))
{
    task->wake = wake;
    timer_set(task->core, &task->timer, delay_ms, fire);
}

static void unlink_round(void *task)
{
    struct round *round = task;
    HASH_DEL(round->task.core->rounds, round);
}

struct round *round_new(struct task *parent, Message__BodyCase expected, int64_t timeout_ms,
                        void (*done)(void *parent, const struct round *round))
{
    struct core *core = parent->core;
    struct round *round = task_start(core, parent, sizeof *round);
    round->task.unlink = unlink_round;
    round->ticket = ++core->last_ticket;
    round->expected = expected;
    round->deadline_ms = core->now_ms + timeout_ms;
    round->done = done;
    HASH_ADD(hh, core->rounds, ticket, sizeof round->ticket, round);
    return round;
}

static void add_copied(struct round *round, const char *peer, Message *copy)
{
    struct arena *arena = round->task.arena;
    struct question question = {.peer = peers_find(round->task.core, peer),
                                .name = arena_strdup(arena, peer),
                                .message = copy};
    copy->ticket = round->ticket;
    ARENA_PUSH(arena, round->questions, round->count, question);
}

void round_add(struct round *round, const char *peer, const Message *message)
{
    add_copied(round, peer, pb_copy(round->task.arena, message));
}

void round_add_all(struct round *round, struct words peers, const Message *message)
{
    Message *copy = pb_copy(round->task.arena, message);
    for (size_t i = 0; i < peers.count; i++)
        add_copied(round, peers.items[i], copy);
}

static bool is_over(const struct round *round)
{
    const struct core *core = round->task.core;
    if (core->now_ms >= round->deadline_ms)
        return true;
    for (size_t i = 0; i < round->count; i++) {
        const struct question *question = &round->questions[i];
        if (!question->answer &&
            (peer_is_up(question->peer) || core->now_ms < round->patient_until_ms))
            return round->enough && round->enough(round->task.parent, round);
    }
    return true;
}

static void finish(void *task)
{
    struct round *round = task;
    task_end(round);
    round->done(round->task.parent, round);
}

static void ask(struct round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        const struct question *question = &round->questions[i];
        if (!question->answer)
            peers_expect(round->task.core, question->peer);
        if (!question->answer || round->keeps_alive)
            outbox_send(round->task.core, question->peer, question->message);
    }
}

static void tick(void *task)
{
    struct round *round = task;
    if (is_over(round)) {
        finish(round);
        return;
    }
    ask(round);
    task_wake_in(&round->task, RESEND_MS, tick);
}

void round_start(struct round *round)
{
    ask(round);
    task_wake_in(&round->task, is_over(round) ? 0 : RESEND_MS, tick);
}

void round_on_answer(struct core *core, struct peer *from, const Message *message)
{
    struct round *round;
    HASH_FIND(hh, core->rounds, &message->ticket, sizeof message->ticket, round);
    if (!round || message->body_case != round->expected)
        return;
    for (size_t i = 0; i < round->count; i++) {
        struct question *question = &round->questions[i];
        if (question->peer != from || question->answer)
            continue;
        question->answer = pb_copy(round->task.arena, message);
        question->incarnation = from->incarnation;
        if (is_over(round))
            finish(round);
        return;
    }
}

void park(struct core *core, struct parked **list, struct peer *from, const Message *message,
          uint64_t mark)
{
    size_t count = 0;
    for (; *list; list = &(*list)->next)
        if (((*list)->from == from && (*list)->ticket == message->ticket) || ++count == PARKED_MAX)
            return;
    Bytes bytes = pb_pack(core->arena, message);
    struct parked *parked = must_alloc(sizeof *parked + bytes.len);
    *parked =
        (struct parked){NULL, from, message->ticket, mark, {bytes.len, (uint8_t *)(parked + 1)}};
    memcpy(parked->bytes.data, bytes.data, bytes.len);
    *list = parked;
}

bool is_parked(const struct parked *list, const struct peer *from, const Message *message)
{
    for (; list; list = list->next)
        if (list->from == from && list->ticket == message->ticket)
            return true;
    return false;
}

void unpark(struct core *core, struct parked **list, uint64_t mark, handler_fn *handle)
{
    struct parked *taken = NULL, **end = &taken;
    while (*list && (*list)->mark <= mark) {
        *end = *list;
        *list = (*list)->next;
        end = &(*end)->next;
    }
    *end = NULL;
    for (struct parked *next; taken; taken = next) {
        next = taken->next;
        const Message *message = handle ? PB_UNPACK(core->arena, message, taken->bytes) : NULL;
        if (message)
            handle(core, taken->from, message);
        free(taken);
    }
}
