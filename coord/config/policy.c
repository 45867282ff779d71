#include "config/policy.h"

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "config/checks.h"
#include "config/pools.h"
#include "plan/amount.h"
#include "plan/fit.h"
#include "plan/licenses.h"
#include "plan/selector.h"

static void read_labels(struct value labels, NodeGroup *group)
{
    struct arena *arena = labels.document->arena;
    struct words keys = value_keys(labels);
    for (size_t i = 0; i < keys.count; i++) {
        struct value label = value_at(labels, keys.items[i]);
        bool is_scalar = json_object_is_type(label.json, json_type_int) ||
                         json_object_is_type(label.json, json_type_boolean);
        PB_ADD(
            arena, group, labels,
            arena_printf(arena, "%s=%s", text_escape(arena, keys.items[i], ""),
                         is_scalar ? json_object_get_string(label.json) : value_text(label, NULL)));
    }
}

NodeGroup *policy_read_group(struct value item, const char *key, struct words *all)
{
    struct arena *arena = item.document->arena;
    struct value list = value_at(item, key), memory = value_at(item, "memory"),
                 taints = value_at(item, "taints");
    struct error error = {"there are no names"};
    struct words names = {0};
    NodeGroup *group = PB_NEW(arena, node_group);
    if (!hostlist_expand(arena, value_text(list, NULL), &names, &error) || !names.count)
        value_fail(list, "%s", error.text);
    hostlist_sort(&names);
    for (size_t i = 0; i < names.count && all->count <= HOSTS_MAX; i++)
        words_add(arena, all, names.items[i]);
    if (all->count > HOSTS_MAX)
        value_fail(item, "a partition can have at most %d nodes", HOSTS_MAX);
    group->nodes = hostlist_fold(arena, names, HOSTLIST_SHORT);
    group->node_count = (uint32_t)names.count;
    group->cpus = value_number(value_at(item, "cpus"), 1, 1, 1000000);
    group->gpus = value_number(value_at(item, "gpus"), 0, 0, 1000000);
    if (memory.json &&
        !memory_parse(json_object_get_string(memory.json), &group->memory_mb, &error))
        value_fail(memory, "%s", error.text);
    PB_SET_WORDS(group, queues, value_texts(value_at(item, "queues")));
    read_labels(value_at(item, "labels"), group);
    PB_SET_WORDS(group, taints, value_texts(taints));
    PB_EACH (char, text, group, taints)
        if (!taint_parse(arena, text, &(struct taint){0}, &error))
            value_fail(taints, "%s", error.text);
    return group;
}

char *policy_read_name(struct value item, struct words *taken)
{
    struct value value = value_at(item, "name");
    struct error error;
    char *name = value_text(value, NULL);
    if (!label_check(name, name, &error))
        value_fail(value, "use 1 to 63 letters and digits, with '-', '_' or '.' between them");
    if (words_have(taken->items, taken->count, name))
        value_fail(value, "'%s' is there twice; give each its own name", name);
    words_add(item.document->arena, taken, name);
    return name;
}

static void read_gpu_type(struct value value, NodeGroup *group)
{
    struct arena *arena = value.document->arena;
    struct error error;
    if (!value.json)
        return;
    group->gpu_types = arena_printf(arena, "%s:%u", value_text(value, NULL), group->gpus);
    if (!group->gpus)
        value_fail(value, "it goes with \"gpus\"");
    else if (strchr(group->gpu_types, ',') ||
             !amount_parse(arena, arena_printf(arena, "gpus=%s", group->gpu_types), &error))
        value_fail(value, "write one word, such as \"a100\"");
}

static char *read_licenses(struct value object)
{
    struct arena *arena = object.document->arena;
    struct words names = value_keys(object);
    struct counts counts = {0};
    struct error error;
    for (size_t i = 0; i < names.count; i++) {
        struct value count = value_at(object, names.items[i]);
        if (!licenses_check(arena, arena_printf(arena, "%s:1", names.items[i]), &error) ||
            strpbrk(names.items[i], ":,"))
            value_fail(count, "a licence's name has letters, digits and any of ._-+@/");
        counts_add(arena, &counts, names.items[i], value_number(count, 0, 0, COUNT_MAX));
    }
    return counts_write(arena, counts);
}

/* The built-in scheduler's nodes, or for another one, labels and taints for its nodes. */
static void read_nodes(struct config *config, Policy *policy, struct value list, struct words *all)
{
    static char *const states[] = {"", "down", "drained"};
    bool builtin = config->core.calendar_only;
    config->scheduler.nodes = PB_NEW(config->arena, inventory);
    for (size_t i = 0, count = value_length(list); i < count && !list.document->failed; i++) {
        struct value item = value_item(list, i);
        value_is_object(item, builtin ? "names cpus memory gpus gpu_type queues labels taints state"
                                      : "names labels taints");
        NodeGroup *group = policy_read_group(item, "names", builtin ? all : &(struct words){0});
        group->unusable = states[value_choice(value_at(item, "state"), "up down drained")];
        group->drain = group->unusable[0] ? NODE_GROUP__DRAIN__OTHER : NODE_GROUP__DRAIN__NONE;
        read_gpu_type(value_at(item, "gpu_type"), group);
        if (builtin)
            PB_ADD(config->arena, config->scheduler.nodes, groups, group);
        else
            PB_ADD(config->arena, policy, overlays, group);
    }
}

static void refuse_repeats(struct value where, struct words all)
{
    size_t listed = all.count;
    all.items = arena_memdup(where.document->arena, all.items, listed * sizeof *all.items);
    hostlist_sort(&all);
    if (all.count < listed)
        value_fail(where, "%zu nodes are in two groups; list each once", listed - all.count);
}

static Rule *read_rule(struct value item)
{
    struct arena *arena = item.document->arena;
    struct words facts = text_split(arena, FIT_FACTS, " ");
    struct selector selector;
    struct error error;
    Rule *rule = PB_NEW(arena, rule);
    Filter *adds = PB_NEW(arena, filter);
    value_is_object(item, "when require tolerate");
    rule->when = value_text(value_at(item, "when"), "");
    adds->require = rule->require = value_text(value_at(item, "require"), "");
    PB_SET_WORDS(rule, tolerate, value_one_or_more(value_at(item, "tolerate")));
    PB_SHARE(adds, rule, tolerate);
    if (!selector_parse(arena, rule->when, &selector, &error))
        value_fail(value_at(item, "when"), "%s", error.text);
    for (size_t i = 0; i < selector.count; i++)
        if (!words_have(facts.items, facts.count, selector.items[i].key))
            value_fail(value_at(item, "when"), "'%s' is not one of: " FIT_FACTS,
                       selector.items[i].key);
    if (!fit_check(arena, adds, &error))
        value_fail(item, "%s", error.text);
    if (!rule->require[0] && !rule->n_tolerate)
        value_fail(item, "it adds nothing; give \"require\" or \"tolerate\"");
    return rule;
}

static Quota *read_quota(struct value item)
{
    Quota *quota = PB_NEW(item.document->arena, quota);
    value_is_object(item, "account nodes cpus");
    quota->account = value_text(value_at(item, "account"), NULL);
    quota->nodes = value_number(value_at(item, "nodes"), 0, 1, HOSTS_MAX);
    quota->cpus = value_number(value_at(item, "cpus"), 0, 1, INT32_MAX);
    if (!quota->account[0] || strpbrk(quota->account, ", "))
        value_fail(value_at(item, "account"), "name one account");
    if (!quota->nodes && !quota->cpus)
        value_fail(item, "it limits nothing; give \"nodes\" or \"cpus\"");
    return quota;
}

void policy_read(struct config *config, struct value root)
{
    struct value nodes = value_at(value_at(root, "scheduler"), "nodes"),
                 rules = value_at(root, "rules"), quotas = value_at(root, "quotas");
    struct words all = {0};
    Policy *policy = PB_NEW(config->arena, policy);
    config->core.policy = policy;
    policy->observes = value_choice(value_at(root, "mode"), "active observe") == 1;
    read_nodes(config, policy, nodes, &all);
    config->scheduler.nodes->licenses =
        read_licenses(value_at(value_at(root, "scheduler"), "licenses"));
    refuse_repeats(nodes, all);
    pools_read(config, policy, value_at(root, "pools"), &all);
    if (policy->n_pools)
        refuse_repeats(value_at(root, "pools"), all);
    for (size_t i = 0, count = value_length(rules); i < count; i++)
        PB_ADD(config->arena, policy, rules, read_rule(value_item(rules, i)));
    for (size_t i = 0, count = value_length(quotas); i < count; i++)
        PB_ADD(config->arena, policy, quotas, read_quota(value_item(quotas, i)));
    checks_read(policy, value_at(root, "health"));
    checks_read_actions(policy, value_at(root, "actions"));
}
