#include "config/rights.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/counts.h"
#include "plan/spec.h"

#define REQUESTS_DEFAULT 20
#define BUDGET_HOURS_MAX 1e12

static int64_t read_limit(struct value value)
{
    int64_t seconds = value_seconds(value, 0);
    if (value.json && !seconds)
        value_fail(value, "it must be more than zero; leave it out for no limit");
    return seconds;
}

/* 0 if it is absent. */
static double read_amount(struct value value, double most, const char *example)
{
    bool is_number = json_object_is_type(value.json, json_type_int) ||
                     json_object_is_type(value.json, json_type_double);
    double amount = is_number ? json_object_get_double(value.json) : 0;
    if (!value.json || (amount > 0 && amount <= most))
        return amount;
    value_fail(value, "it must be a number above 0 and up to %.0f, such as %s, without quotes",
               most, example);
    return 0;
}

static void read_budget(struct value value, struct self_service *limits)
{
    if (!value_is_object(value, "node_hours per"))
        return;
    struct value hours = value_at(value, "node_hours"), per = value_at(value, "per");
    int64_t seconds = value_seconds(per, 0);
    limits->budget = (uint64_t)(read_amount(hours, BUDGET_HOURS_MAX, "500") * HOUR + 0.5);
    limits->budget_days = (uint32_t)(MIN(seconds / DAY, BUDGET_DAYS_MAX));
    if (!limits->budget)
        value_fail(hours, "give the node-hours that each account may book, such as 500");
    if (!limits->budget_days || seconds != limits->budget_days * DAY)
        value_fail(per, "give whole days, from \"1d\" to \"%dd\"", BUDGET_DAYS_MAX);
}

static struct self_service read_self_service(struct value value)
{
    struct self_service limits = {
        .allowed = value_is_object(
            value,
            "max_nodes max_duration max_ahead max_active min_ahead max_share max_licenses budget")};
    limits.max_nodes = value_number(value_at(value, "max_nodes"), 0, 1, HOSTS_MAX);
    /* A site that limits nodes and has never thought of licences does not give them all away. */
    limits.max_licenses =
        value_number(value_at(value, "max_licenses"), limits.max_nodes, 1, COUNT_MAX);
    limits.max_active = value_number(value_at(value, "max_active"), 0, 1, 1000);
    limits.max_duration = read_limit(value_at(value, "max_duration"));
    limits.max_ahead = read_limit(value_at(value, "max_ahead"));
    limits.min_ahead = value_seconds(value_at(value, "min_ahead"), 0);
    if (limits.max_ahead && limits.min_ahead >= limits.max_ahead)
        value_fail(value_at(value, "min_ahead"),
                   "it leaves no time to book; make it less than max_ahead");
    limits.max_share = read_amount(value_at(value, "max_share"), 1, "0.15");
    read_budget(value_at(value, "budget"), &limits);
    return limits;
}

static void read_requests(struct config *config, struct value value)
{
    struct value mail = value_at(value, "mail");
    struct error error;
    value_is_object(value, "mail max_open");
    config->core.requests_max = value_number(value_at(value, "max_open"), REQUESTS_DEFAULT, 0, 500);
    config->request_mail = mail.json ? value_one_or_more(mail) : config->operators;
    for (size_t i = 0; mail.json && i < config->request_mail.count; i++)
        if (!spec_check_address(config->request_mail.items[i], &error))
            value_fail(mail, "%s", error.text);
    if (!mail.json && !config->operators.count)
        words_add(config->arena, &config->request_mail, "root");
}

static void add_line(struct config *config, const char *key, const char *value)
{
    words_add(config->arena, &config->core.policy_lines,
              arena_printf(config->arena, "%s %s", key, value[0] ? value : "not set"));
}

static void add_count(struct config *config, const char *key, uint32_t count)
{
    add_line(config, key, count ? arena_printf(config->arena, "%u", count) : "");
}

static void add_length(struct config *config, const char *key, int64_t seconds)
{
    add_line(config, key, seconds ? duration_format(config->arena, seconds) : "");
}

/* max_share and quotas are left out, since they are about one partition's own nodes. */
static void describe_policy(struct config *config)
{
    struct arena *arena = config->arena;
    const struct self_service *limits = &config->core.self_service;
    struct words operators = {0};
    words_add_copies(arena, &operators, config->operators);
    words_sort(&operators);
    add_line(config, "operators", text_join(arena, operators.items, operators.count, ","));
    add_line(config, "requests.max_open", arena_printf(arena, "%u", config->core.requests_max));
    add_line(config, "self_service", limits->allowed ? "on" : "off");
    if (!limits->allowed)
        return;
    add_count(config, "self_service.max_nodes", limits->max_nodes);
    add_count(config, "self_service.max_active", limits->max_active);
    add_count(config, "self_service.max_licenses", limits->max_licenses);
    add_length(config, "self_service.max_duration", limits->max_duration);
    add_length(config, "self_service.max_ahead", limits->max_ahead);
    add_length(config, "self_service.min_ahead", limits->min_ahead);
    add_line(config, "self_service.budget",
             limits->budget ? arena_printf(arena, "%.10g node-hours per %ud",
                                           (double)limits->budget / HOUR, limits->budget_days)
                            : "");
}

void rights_config_read(struct config *config, struct value root)
{
    config->operators = value_texts(value_at(root, "operators"));
    config->core.self_service = read_self_service(value_at(root, "self_service"));
    config->core.is_private = value_flag(value_at(root, "private"));
    read_requests(config, value_at(root, "requests"));
    config->core.has_own_policy = value_flag(value_at(root, "own_policy"));
    describe_policy(config);
}
