/* The provider that runs a site's own scripts. */
#include "base/limits.h"
#include "cloud/provider_call.h"

#define EXIT_NO_CAPACITY 75
#define OUTPUT_MAX 4096

struct stops {
    size_t pending;
    const char *failure;
};

static void run(struct errand *errand, struct words argv, const char *node, process_done_fn *done)
{
    struct arena *arena = errand->arena;
    struct command command = {.timeout_ms = (int64_t)errand->pool->call_timeout_ms,
                              .output_limit = node ? OUTPUT_MAX : COMMAND_OUTPUT_MAX};
    words_add_copies(arena, &command.argv, argv);
    if (node)
        words_add(arena, &command.argv, node);
    words_add(arena, &command.settings,
              node ? arena_printf(arena, "RESV_NODE=%s", node) : "RESV_NODE");
    words_add(arena, &command.settings, arena_printf(arena, "RESV_POOL=%s", errand->pool->name));
    words_add(arena, &command.settings,
              arena_printf(arena, "RESV_PARTITION=%s", errand->partition));
    words_add(arena, &command.settings,
              arena_printf(arena, "RESV_CLUSTER%s", strchr(errand->pool->provider->tags[0], '=')));
    if (errand->call->action == CLOUD_CALL__ACTION__START) {
        words_add(arena, &command.settings,
                  arena_printf(arena, "RESV_INSTANCE_TYPE=%s", errand_type(errand)));
        words_add(arena, &command.settings, errand_is_spot(errand) ? "RESV_SPOT=1" : "RESV_SPOT=0");
    }
    runner_run(errand->commands, &command, done, errand);
}

static void on_listed(void *context, const struct ending *ending)
{
    struct errand *errand = context;
    if (!ending->succeeded || ending->truncated) {
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "%s",
                   ending->truncated ? "the listing is too long" : ending->summary);
        return;
    }
    struct words lines = text_split(errand->arena, ending->output, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct words words = text_split(errand->arena, lines.items[i], " \t");
        if (words.count)
            errand_add_instance(errand, "", words.items[0], words.count > 1 ? words.items[1] : "",
                                false);
    }
    errand_succeed(errand);
}

static void on_started(void *context, const struct ending *ending)
{
    struct errand *errand = context;
    const char *node = errand->call->instances[0]->node;
    if (ending->succeeded)
        errand_succeed(errand);
    else if (ending->exited && ending->status == EXIT_NO_CAPACITY)
        errand_end(errand, CLOUD_ANSWER__OUTCOME__NO_CAPACITY, "no capacity: %s", ending->summary);
    else
        errand_end(errand,
                   ending->started ? CLOUD_ANSWER__OUTCOME__UNKNOWN
                                   : CLOUD_ANSWER__OUTCOME__REFUSED,
                   "the start of %s failed: %s", node, ending->summary);
}

static void on_stopped(void *context, const struct ending *ending)
{
    struct errand *errand = context;
    struct stops *stops = errand->state;
    if (!ending->succeeded)
        stops->failure = arena_strdup(errand->arena, ending->summary);
    if (--stops->pending)
        return;
    if (stops->failure)
        errand_end(errand, CLOUD_ANSWER__OUTCOME__UNKNOWN, "a stop failed: %s", stops->failure);
    else
        errand_succeed(errand);
}

static void act(struct errand *errand)
{
    const Provider *provider = errand->pool->provider;
    if (errand->call->action == CLOUD_CALL__ACTION__LIST) {
        run(errand, PB_WORDS(provider, list), NULL, on_listed);
    } else if (errand->call->action == CLOUD_CALL__ACTION__START) {
        run(errand, PB_WORDS(provider, start), errand->call->instances[0]->node, on_started);
    } else {
        errand->state = arena_memdup(
            errand->arena, &(struct stops){errand->call->n_instances, NULL}, sizeof(struct stops));
        PB_EACH (Instance, instance, errand->call, instances)
            run(errand, PB_WORDS(provider, stop), instance->node, on_stopped);
    }
}

const struct vendor VENDOR_EXEC = {.type = "exec", .act = act};
