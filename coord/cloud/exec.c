/* The provider that runs a site's own scripts. */
#include <errno.h>
#include <unistd.h>

#include "base/limits.h"
#include "cloud/provider_call.h"

#define EXIT_NO_CAPACITY 75
#define OUTPUT_MAX 4096

struct stops {
    size_t pending;
    const char *failure;
};

static void run(struct provider_call *call, struct words argv, const char *node,
                process_done_fn *done)
{
    struct arena *arena = call->arena;
    struct command command = {.timeout_ms = (int64_t)call->pool->call_timeout_ms,
                              .output_limit = node ? OUTPUT_MAX : COMMAND_OUTPUT_MAX};
    words_add_copies(arena, &command.argv, argv);
    if (node)
        words_add(arena, &command.argv, node);
    words_add(arena, &command.settings,
              node ? arena_printf(arena, "RESV_NODE=%s", node) : "RESV_NODE");
    words_add(arena, &command.settings, arena_printf(arena, "RESV_POOL=%s", call->pool->name));
    words_add(arena, &command.settings, arena_printf(arena, "RESV_PARTITION=%s", call->partition));
    words_add(arena, &command.settings,
              arena_printf(arena, "RESV_CLUSTER%s", strchr(call->pool->provider->tags[0], '=')));
    if (call->request->action == CLOUD_CALL__ACTION__START) {
        words_add(arena, &command.settings,
                  arena_printf(arena, "RESV_INSTANCE_TYPE=%s", provider_call_type(call)));
        words_add(arena, &command.settings,
                  provider_call_is_spot(call) ? "RESV_SPOT=1" : "RESV_SPOT=0");
    }
    runner_run(call->commands, &command, done, call);
}

static void on_listed(void *context, const struct process_result *result)
{
    struct provider_call *call = context;
    if (!result->succeeded || result->truncated) {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s",
                          result->truncated ? "the listing is too long" : result->summary);
        return;
    }
    struct words lines = text_split(call->arena, result->output, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct words words = text_split(call->arena, lines.items[i], " \t");
        if (words.count)
            provider_call_add_instance(call, "", words.items[0],
                                       words.count > 1 ? words.items[1] : "");
    }
    provider_call_succeed(call);
}

static void on_started(void *context, const struct process_result *result)
{
    struct provider_call *call = context;
    const char *node = call->request->instances[0]->node;
    if (result->succeeded)
        provider_call_succeed(call);
    else if (result->exited && result->status == EXIT_NO_CAPACITY)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__NO_CAPACITY, "no capacity: %s",
                          result->summary);
    else
        provider_call_end(
            call, result->started ? CLOUD_ANSWER__OUTCOME__UNKNOWN : CLOUD_ANSWER__OUTCOME__REFUSED,
            "the start of %s failed: %s", node, result->summary);
}

static void on_stopped(void *context, const struct process_result *result)
{
    struct provider_call *call = context;
    struct stops *stops = call->state;
    if (!result->succeeded)
        stops->failure = arena_strdup(call->arena, result->summary);
    if (--stops->pending)
        return;
    if (stops->failure)
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__UNKNOWN, "a stop failed: %s",
                          stops->failure);
    else
        provider_call_succeed(call);
}

/* Only the listing can be run without effect. */
static void on_checked(void *context, const struct process_result *result)
{
    struct provider_call *call = context;
    const Provider *provider = call->pool->provider;
    provider_call_add_finding(call, "listing", result->succeeded ? "" : result->summary);
    const char *const programs[][2] = {{"launch", provider->start[0]},
                                       {"destroying", provider->stop[0]}};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        bool is_missing = strchr(programs[i][1], '/') && access(programs[i][1], X_OK) != 0;
        provider_call_add_finding(call, programs[i][0],
                                  is_missing ? arena_printf(call->arena, "cannot run %s: %s",
                                                            programs[i][1], strerror(errno))
                                             : "")
            ->note = is_missing ? "" : "not tried: a command has no dry run";
    }
    provider_call_succeed(call);
}

static void act(struct provider_call *call)
{
    const Provider *provider = call->pool->provider;
    CloudCall__Action action = call->request->action;
    if (action == CLOUD_CALL__ACTION__LIST || action == CLOUD_CALL__ACTION__CHECK) {
        run(call, PB_WORDS(provider, list), NULL,
            action == CLOUD_CALL__ACTION__LIST ? on_listed : on_checked);
    } else if (action == CLOUD_CALL__ACTION__START && call->request->n_instances == 1) {
        run(call, PB_WORDS(provider, start), call->request->instances[0]->node, on_started);
    } else if (action == CLOUD_CALL__ACTION__STOP) {
        call->state = arena_memdup(call->arena, &(struct stops){call->request->n_instances, NULL},
                                   sizeof(struct stops));
        PB_EACH (Instance, instance, call->request, instances)
            run(call, PB_WORDS(provider, stop), instance->node, on_stopped);
    } else {
        provider_call_end(call, CLOUD_ANSWER__OUTCOME__REFUSED, "the pool's provider has changed");
    }
}

const struct vendor VENDOR_EXEC = {.type = "exec", .act = act};
