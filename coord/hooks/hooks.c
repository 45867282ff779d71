#include "hooks/hooks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/invariant.h"
#include "hooks/mail.h"
#include "plan/spec.h"
#include "process/accounts.h"
#include "process/blocking.h"
#include "process/process.h"
#include "view/json.h"

#define RUNNING_MAX 32
#define OUTPUT_MAX 4096
#define MAIL_TIMEOUT_MS 30000

struct hooks {
    uv_loop_t *loop;
    /* Separate, so that slow event hooks do not hold up clients. */
    struct runner *events, *admissions;
};

/* Commands that run one after the other. */
struct chain {
    struct arena *arena;
    struct runner *runner;
    uv_timer_t timer;
    const char *title;
    bool admits;
    struct command *commands;
    size_t count, next;
    hooks_done_fn *done;
    void *context;
    const char *refusal;

    uv_work_t work; /* looks up the members of the groups that get mail */
    const Record *record;
    struct words recipients, sendmail;
};

struct hooks *hooks_create(uv_loop_t *loop)
{
    struct hooks *hooks = must_alloc(sizeof *hooks);
    *hooks =
        (struct hooks){loop, runner_create(loop, RUNNING_MAX), runner_create(loop, RUNNING_MAX)};
    return hooks;
}

void hooks_stop(struct hooks *hooks)
{
    runner_kill(hooks->events);
    runner_kill(hooks->admissions);
}

static void on_closed(uv_handle_t *timer)
{
    struct chain *chain = CONTAINER_OF(timer, struct chain, timer);
    chain->done(chain->context, chain->refusal);
    arena_destroy(chain->arena);
}

static void run_next(void *context, const struct process_result *result)
{
    struct chain *chain = context;
    if (result && !result->succeeded && chain->admits) {
        const char *said =
            text_trim(chain->arena, result->output[0] ? result->output : result->errors);
        chain->refusal = result->exited && said[0] ? text_escape(chain->arena, said, "\n")
                                                   : arena_strdup(chain->arena, result->summary);
    } else if (result && !result->succeeded) {
        log_line(LOG_LEVEL_WARNING, "%s failed for %s: %s",
                 chain->commands[chain->next - 1].argv.items[0], chain->title, result->summary);
    }
    if (chain->next < chain->count && !chain->refusal)
        runner_run(chain->runner, &chain->commands[chain->next++], run_next, chain);
    else
        uv_close((uv_handle_t *)&chain->timer, on_closed); /* This only defers the callback. */
}

static struct chain *new_chain(struct hooks *hooks, struct runner *runner, hooks_done_fn *done,
                               void *context)
{
    struct arena *arena = arena_create();
    struct chain *chain = ARENA_NEW(arena, struct chain);
    *chain = (struct chain){.arena = arena, .runner = runner, .done = done, .context = context};
    uv_timer_init(hooks->loop, &chain->timer);
    return chain;
}

static struct command *add_command(struct chain *chain, struct words argv, const char *input,
                                   int64_t timeout_ms)
{
    struct command command = {.input = input, .timeout_ms = timeout_ms, .output_limit = OUTPUT_MAX};
    words_add_copies(chain->arena, &command.argv, argv);
    ARENA_PUSH(chain->arena, chain->commands, chain->count, command);
    return &chain->commands[chain->count - 1];
}

static bool listens_to(const struct hook *hook, const char *event)
{
    return words_have(hook->events.items, hook->events.count, event);
}

/* Takes ownership of the JSON. */
static void add_hooks(struct chain *chain, const struct config *config, const char *event,
                      json_object *json)
{
    json_put_text(json, "peer", config->core.partition);
    const char *input = json_finish(chain->arena, json, false);
    for (size_t i = 0; i < config->hook_count; i++)
        if (listens_to(&config->hooks[i], event))
            add_command(chain, config->hooks[i].command, input, config->hooks[i].timeout_ms);
}

/* sendmail is usually in /usr/sbin, which a daemon's PATH may lack. */
static const char *find_sendmail(struct arena *arena)
{
    struct words folders = text_split(arena, getenv("PATH") ? getenv("PATH") : "", ":");
    for (size_t i = 0; i < folders.count; i++)
        if (access(arena_printf(arena, "%s/sendmail", folders.items[i]), X_OK) == 0)
            return "sendmail";
    return "/usr/sbin/sendmail";
}

static void add_mail(uv_work_t *work, int status)
{
    (void)status;
    struct chain *chain = CONTAINER_OF(work, struct chain, work);
    struct words to = chain->recipients;
    if (to.count) {
        struct command *mail =
            add_command(chain, chain->sendmail,
                        mail_compose(chain->arena, chain->record, to, time(NULL)), MAIL_TIMEOUT_MS);
        words_add(chain->arena, &mail->argv, "-oi");
        words_add(chain->arena, &mail->argv, "--");
        words_add_copies(chain->arena, &mail->argv, to);
    }
    run_next(chain, NULL);
}

static void expand_groups(uv_work_t *work)
{
    struct chain *chain = CONTAINER_OF(work, struct chain, work);
    struct words named = chain->recipients;
    chain->recipients = (struct words){0};
    for (size_t i = 0; i < named.count; i++) {
        if (named.items[i][0] == '@')
            accounts_add_members(chain->arena, named.items[i] + 1, &chain->recipients);
        else
            words_add(chain->arena, &chain->recipients, named.items[i]);
    }
    words_sort(&chain->recipients);
}

/* Runs the chain, with the mail as its last command. */
static void run_with_mail(struct hooks *hooks, struct chain *chain, const struct config *config,
                          const Record *record)
{
    struct arena *arena = chain->arena;
    struct error error;
    chain->recipients = mail_recipients(arena, record, config->request_mail);
    if (!chain->recipients.count || !spec_check(arena, record->spec, &error)) {
        run_next(chain, NULL);
        return;
    }
    chain->record = pb_copy(arena, record);
    words_add_copies(arena, &chain->sendmail, config->sendmail);
    if (!chain->sendmail.count)
        words_add(arena, &chain->sendmail, find_sendmail(arena));
    if (record->petition->lapses_at || record->was_displaced)
        blocking_queue(hooks->loop, BLOCKING_CHECKS, &chain->work, expand_groups, add_mail);
    else
        add_mail(&chain->work, 0);
}

void hooks_notify(struct hooks *hooks, const struct config *config, const Record *record,
                  hooks_done_fn *done, void *context)
{
    struct chain *chain = new_chain(hooks, hooks->events, done, context);
    struct arena *arena = chain->arena;
    const PendingEvent *pending = record->pending_events[0];
    const char *event_id = arena_printf(arena, "%s:%" PRIu64, record->id, pending->number);
    chain->title = arena_printf(arena, "%s, event %s", pending->event, event_id);
    json_object *json = json_object_new_object();
    json_put_text(json, "event", pending->event);
    json_put_text(json, "event_id", event_id);
    json_put_time(arena, json, "time", pending->at);
    json_put_text(json, "detail", pending->detail);
    if (pending->start) {
        json_put_time(arena, json, "start", pending->start);
        json_put_time(arena, json, "end", pending->end);
    }
    /* An `end` is about the occurrence that has just ended, not about the next. */
    Record shown = *record;
    PB_EACH (Slot, slot, record, slots) {
        if (slot->start == pending->start && record->last_slot_number) {
            shown.slots = slot_at;
            shown.n_slots = 1;
        }
    }
    json_put(json, "reservation", render_record(arena, &shown, time(NULL)));
    add_hooks(chain, config, pending->event, json);
    run_with_mail(hooks, chain, config, record);
}

/* The reservation's node_count is that of its largest window, so that a hook that reads only that
 * field cannot be misled. */
static json_object *describe_result(struct arena *arena, const AdmitCall *call)
{
    Record asked = *call->result;
    asked.id = "";
    asked.creator = asked.creator[0] ? asked.creator : call->caller->user;
    json_object *reservation = render_record(arena, &asked, time(NULL));
    json_object *occurrences = json_object_object_get(reservation, "occurrences");
    uint32_t usual = spec_most_nodes(arena, asked.spec->need), most = asked.n_slots ? 0 : usual;
    for (size_t i = 0; i < asked.n_slots; i++) {
        uint32_t count =
            asked.slots[i]->has_own_need ? spec_most_nodes(arena, asked.slots[i]->own_need) : usual;
        most = MAX(most, count);
        if (occurrences && i < json_object_array_length(occurrences) && count != UINT32_MAX)
            json_put_number(json_object_array_get_idx(occurrences, i), "node_count", count);
    }
    json_put_text(reservation, "id", call->creates ? NULL : call->result->id);
    if (most != UINT32_MAX)
        json_put_number(reservation, "node_count", most);
    return reservation;
}

void hooks_admit(struct hooks *hooks, const struct config *config, const AdmitCall *call,
                 hooks_done_fn *done, void *context)
{
    struct chain *chain = new_chain(hooks, hooks->admissions, done, context);
    json_object *json = json_object_new_object();
    json_put_text(json, "event", "admit");
    json_put_text(json, "event_id", NULL);
    json_put_text(json, "action", call->creates ? "create" : "alter");
    json_put_text(json, "user", call->caller->user);
    json_put_flag(json, "operator", call->caller->is_operator);
    json_put_flag(json, "dry_run", call->dry_run);
    json_put_text(json, "asked_at", call->caller->peer);
    json_put(json, "reservation", describe_result(chain->arena, call));
    chain->admits = true;
    add_hooks(chain, config, "admit", json);
    run_next(chain, NULL);
}
