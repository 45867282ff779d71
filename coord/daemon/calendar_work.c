#include "daemon/calendar_work.h"

#include "patch/failure.h"
#include "patch/patch.h"
#include "series/series.h"

struct calendar_work {
    struct link link;
    struct shell *shell;
    struct arena *arena;
    uv_work_t work;
    struct effect effect;
    struct event result;
    struct error error;
    uint64_t turn;
};

static const char OUT_OF_RANGE[] =
    "a time in the request is after the year 3000, or the request is too large";

static void expand(struct calendar_work *job)
{
    Expansion *expansion = PB_UNPACK(job->arena, expansion, job->effect.bytes);
    bool is_new = job->effect.kind == EFFECT_EXPAND_RULE;
    job->result.kind = is_new ? EVENT_RULE_EXPANDED : EVENT_EXPANDED;
    if (!expansion) {
        job->result.text = OUT_OF_RANGE;
        return;
    }
    Series checked = *expansion->series;
    job->result.expansion = expansion;
    if ((is_new && !series_set_rule(job->arena, &checked, expansion->series->rule, &job->error)) ||
        !series_expand(job->arena, expansion, &job->error))
        job->result.text = job->error.text;
}

static void apply_patch(struct calendar_work *job)
{
    const PatchCall *call = PB_UNPACK(job->arena, patch_call, job->effect.bytes);
    Failure *failure = PB_NEW(job->arena, failure);
    job->result.kind = EVENT_PATCHED;
    job->result.failure = failure;
    if (call)
        job->result.alter =
            patch_apply(job->arena, call->patch, call->current, call->now, call->horizon, failure);
    else
        failure_bad_input(job->arena, failure, "%s", OUT_OF_RANGE);
}

static void run(uv_work_t *work)
{
    struct calendar_work *job = CONTAINER_OF(work, struct calendar_work, work);
    (job->effect.kind == EFFECT_PATCH ? apply_patch : expand)(job);
}

static void on_done(uv_work_t *work, int status)
{
    (void)status;
    struct calendar_work *job = CONTAINER_OF(work, struct calendar_work, work);
    struct shell *shell = job->shell;
    link_remove(&job->link);
    struct calendar_work *next = LIST_FIRST(struct calendar_work, &shell->calendar_work, link);
    if (next)
        uv_queue_work(shell->loop, &next->work, run, on_done);
    shell_step(shell, job->result);
    arena_destroy(job->arena);
}

/* A job's turn comes after that of the running job, and after its user's last. */
static void enqueue(struct link *queue, struct calendar_work *job)
{
    LIST_EACH (struct calendar_work, other, queue, link)
        if (!job->turn || text_equal(other->result.name, job->result.name))
            job->turn = other->turn + 1;
    struct link *before = queue;
    LIST_EACH (struct calendar_work, other, queue, link)
        if (before == queue && other->turn > job->turn)
            before = &other->link;
    list_append(before, &job->link);
}

void calendar_work_start(struct shell *shell, const struct effect *effect)
{
    struct arena *arena = arena_create();
    struct calendar_work *job = ARENA_NEW(arena, struct calendar_work);
    job->shell = shell;
    job->arena = arena;
    job->effect = (struct effect){effect->kind, .bytes = pb_copy_bytes(arena, effect->bytes)};
    job->result =
        (struct event){.name = arena_strdup(arena, effect->name), .ticket = effect->ticket};
    if (list_is_empty(&shell->calendar_work))
        uv_queue_work(shell->loop, &job->work, run, on_done);
    enqueue(&shell->calendar_work, job);
}
