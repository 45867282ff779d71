#include "bench/large_requests.h"

#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "bench/crowd.h"
#include "client/create.h"
#include "client/usage.h"

#define SITE_NODES (3 * LARGE_PARTITION_NODES)
#define CROWD_HOURS 50000
#define SERIES_NAME "series"
#define SERIES_NODES 1000
#define LONGEST_RULE "FREQ=DAILY;COUNT=2000"
#define MILLION_HOSTS "x[1-1000000]"

static void set_text(TextChange *change, const char *value)
{
    change->is_set = true;
    change->value = pb_text(value);
}

/* Each client has five minutes of its own in every day, after the hour of the stored series. */
static Patch *own_window(const struct sender *sender)
{
    Patch *patch = PB_NEW(sender->arena, patch);
    patch->duration = 5 * MINUTE;
    patch->start = sender->start + HOUR + sender->number * patch->duration;
    set_text(patch->spec->zone, "UTC");
    return patch;
}

static Patch *by_count(const struct sender *sender, uint32_t nodes)
{
    Patch *patch = own_window(sender);
    patch->need->min_nodes = patch->need->max_nodes = nodes;
    return patch;
}

static Share *share_of(const struct sender *sender, const char *hosts)
{
    Share *share = PB_NEW(sender->arena, share);
    share->hosts = pb_text(hosts);
    return share;
}

static Patch *by_name(const struct sender *sender, const char *hosts)
{
    Patch *patch = own_window(sender);
    PB_ADD(sender->arena, patch->need, shares, share_of(sender, hosts));
    return patch;
}

static Patch *repeated(Patch *patch, const char *rule)
{
    set_text(patch->spec->rule, rule);
    return patch;
}

/* No two of them are neighbours, so each is a range of its own. */
static char *scattered_hosts(const struct sender *sender, size_t count)
{
    struct words names = {0};
    for (size_t i = 0; i < count; i++)
        words_add(sender->arena, &names, sender->hosts.items[2 * i]);
    return hostlist_fold(sender->arena, names, HOSTLIST_SHORT);
}

static Reply *book(const struct sender *sender, Patch *patch)
{
    return client_book(sender->client, sender->arena, &(struct order){patch}, time(NULL), false);
}

static Reply *dry_run(const struct sender *sender, Patch *patch)
{
    return client_book(sender->client, sender->arena, &(struct order){patch}, time(NULL), true);
}

void large_requests_book_backdrop(struct site *site, const struct sender *sender,
                                  enum backdrop backdrop)
{
    if (backdrop == BACKDROP_CROWD)
        crowd_run((struct crowd){site, 4}, CROWD_HOURS);
    if (backdrop == BACKDROP_CROWD || backdrop == BACKDROP_NONE)
        return;
    Patch *patch = repeated(
        by_count(sender, backdrop == BACKDROP_SERIES ? SERIES_NODES : SITE_NODES), LONGEST_RULE);
    patch->start = sender->start;
    patch->duration = HOUR;
    set_text(patch->spec->name, SERIES_NAME);
    const Failure *failure = book(sender, patch)->failure;
    if (failure->status)
        child_give_up("%s", failure->message);
}

static Reply *unknown_series(const struct sender *sender)
{
    return dry_run(sender, repeated(by_name(sender, MILLION_HOSTS), LONGEST_RULE));
}

static Reply *unknown_ranges(const struct sender *sender)
{
    char *hosts = arena_printf(sender->arena, "r[1-%d]n%u", HOST_RANGES_MAX, sender->number);
    return book(sender, by_name(sender, hosts));
}

static Reply *unknown_racks(const struct sender *sender)
{
    char *hosts = arena_printf(sender->arena, "r[1-1500]n%u", sender->number);
    return book(sender, repeated(by_name(sender, hosts), LONGEST_RULE));
}

static Reply *power_up(const struct sender *sender)
{
    return client_power(sender->client, sender->arena, MILLION_HOSTS, true);
}

static Reply *all_hosts(const struct sender *sender)
{
    struct words names = {0};
    words_add_copies(sender->arena, &names, sender->hosts);
    return book(sender, by_name(sender, text_join(sender->arena, names.items, names.count, ",")));
}

static Reply *scattered(const struct sender *sender)
{
    return book(sender, by_name(sender, scattered_hosts(sender, LARGE_PARTITION_NODES / 2)));
}

static Reply *whole_site(const struct sender *sender)
{
    return book(sender, by_count(sender, SITE_NODES));
}

static Reply *most_users(const struct sender *sender)
{
    Patch *patch = by_count(sender, SITE_NODES);
    patch->spec->users->is_set = true;
    for (int i = 0; i < NAMES_MAX; i++)
        PB_ADD(sender->arena, patch->spec->users, values,
               arena_printf(sender->arena, "u%0*d", NAME_LENGTH_MAX - 1, i));
    return book(sender, patch);
}

/* Every node meets it. */
static char *long_selector(const struct sender *sender, size_t bytes, int variant)
{
    struct text selector = {.arena = sender->arena};
    text_addf(&selector, "!v%d", variant);
    while (selector.length + 3 <= bytes)
        text_add(&selector, ",!k");
    return text_string(&selector);
}

static Reply *most_preferences(const struct sender *sender)
{
    Patch *patch = by_count(sender, SITE_NODES);
    patch->need->prefer->is_set = true;
    for (int i = 0; i < PREFERENCES_MAX; i++)
        PB_ADD(sender->arena, patch->need->prefer, values,
               long_selector(sender, PREFERENCE_BYTES_MAX / PREFERENCES_MAX, i));
    return book(sender, sender->number ? patch : repeated(patch, "FREQ=DAILY;COUNT=400"));
}

static Reply *longest_selector(const struct sender *sender)
{
    Patch *patch = by_count(sender, SITE_NODES);
    set_text(patch->need->require, long_selector(sender, REASON_LENGTH_MAX, 0));
    return book(sender, sender->number ? patch : repeated(patch, "FREQ=DAILY;COUNT=1500"));
}

/* The client library would refuse this rule by itself. */
static Reply *barren_rule(const struct sender *sender)
{
    Create *create = site_create_request(sender->arena, 1, sender->start, MINUTE)->create;
    Series *series = create->spec->series;
    create->spec->kind = KIND__STANDING;
    series->rule = "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30";
    series->zone = "Europe/Berlin";
    series->first_start = sender->start;
    series->duration = MINUTE;
    return client_create(sender->client, sender->arena, create, false);
}

static Reply *refused(const struct sender *sender)
{
    Patch *patch = by_count(sender, SITE_NODES);
    patch->duration = SLOTS_MAX * DAY;
    return book(sender, patch);
}

static Reply *refused_series(const struct sender *sender)
{
    Patch *patch = repeated(by_count(sender, SITE_NODES), LONGEST_RULE);
    patch->start = sender->start;
    return book(sender, patch);
}

static Reply *series_dry_run(const struct sender *sender)
{
    return dry_run(sender, repeated(by_count(sender, SERIES_NODES), LONGEST_RULE));
}

static Reply *long_series_dry_run(const struct sender *sender)
{
    Patch *patch = repeated(by_count(sender, SERIES_NODES), LONGEST_RULE);
    patch->duration = DAY;
    return dry_run(sender, patch);
}

static Reply *series(const struct sender *sender)
{
    return book(sender, repeated(by_count(sender, SERIES_NODES), LONGEST_RULE));
}

/* To keep the trial short, only every tenth client books. The others make dry runs. */
static Reply *spanning_series(const struct sender *sender)
{
    return (sender->number % 10 ? dry_run : book)(
        sender, repeated(by_count(sender, SITE_NODES), LONGEST_RULE));
}

static Reply *scattered_series(const struct sender *sender)
{
    return (sender->number % 10 ? dry_run : book)(
        sender, repeated(by_name(sender, scattered_hosts(sender, 200)), LONGEST_RULE));
}

static Reply *earliest(const struct sender *sender)
{
    Patch *patch = by_count(sender, SITE_NODES);
    patch->duration = DAY;
    patch->earliest = true;
    return dry_run(sender, patch);
}

static Reply *free_nodes(const struct sender *sender)
{
    Patch *patch = own_window(sender);
    patch->duration = DAY;
    struct availability_report report =
        client_availability(sender->client, sender->arena, patch, time(NULL));
    return report.count ? PB_NEW(sender->arena, reply) : report.reply;
}

static Reply *list(const struct sender *sender)
{
    return client_list(sender->client, sender->arena, true, time(NULL)).reply;
}

/* A hundred whole lists would measure the clients' memory. */
static Reply *first_page(const struct sender *sender)
{
    Request *request = client_request(sender->arena, REQUEST__BODY_LIST, "");
    request->list = PB_NEW(sender->arena, list);
    return client_send(sender->client, sender->arena, request);
}

static Reply *show(const struct sender *sender)
{
    return client_show(sender->client, sender->arena, SERIES_NAME);
}

static Reply *jobs(const struct sender *sender)
{
    return client_jobs(sender->client, sender->arena, SERIES_NAME);
}

static Reply *nodes(const struct sender *sender)
{
    return client_nodes(sender->client, sender->arena);
}

static Reply *usage(const struct sender *sender)
{
    return client_usage(sender->client, sender->arena, 0, sender->start + SLOTS_MAX * DAY,
                        USAGE_QUERY__DETAIL__ACCOUNTS);
}

static Reply *change(const struct sender *sender, const Patch *patch)
{
    return client_patch(sender->client, sender->arena, SERIES_NAME, patch, false);
}

static Reply *alter_reason(const struct sender *sender)
{
    Patch *patch = PB_NEW(sender->arena, patch);
    set_text(patch->spec->reason, arena_printf(sender->arena, "client %u", sender->number));
    return change(sender, patch);
}

static Reply *alter_nodes(const struct sender *sender)
{
    Patch *patch = PB_NEW(sender->arena, patch);
    patch->need->min_nodes = patch->need->max_nodes = SERIES_NODES + 1 + sender->number;
    return change(sender, patch);
}

/* Only every tenth client changes it, since each change holds all its nodes again. */
static Reply *alter_users(const struct sender *sender)
{
    Patch *patch = PB_NEW(sender->arena, patch);
    PB_ADD(sender->arena, patch->spec->users, add,
           arena_printf(sender->arena, "u%u", sender->number));
    return sender->number % 10 ? show(sender) : change(sender, patch);
}

static Reply *release_unknown(const struct sender *sender)
{
    Patch *patch = PB_NEW(sender->arena, patch);
    PB_ADD(sender->arena, patch, release, share_of(sender, MILLION_HOSTS));
    return change(sender, patch);
}

static Reply *delete_series(const struct sender *sender)
{
    return client_delete(sender->client, sender->arena, "S1.p1", JOB_POLICY__REFUSE, "", false);
}

static Reply *try_maintenance(const struct sender *sender, Patch *patch, uint32_t rolling)
{
    patch->start = sender->start;
    return client_book(sender->client, sender->arena, &(struct order){patch, true, rolling},
                       time(NULL), true);
}

static Reply *maintenance(const struct sender *sender)
{
    Patch *patch = own_window(sender);
    patch->need->whole = true;
    patch->duration = SLOTS_MAX * DAY;
    return try_maintenance(sender, patch, 0);
}

static Reply *repeated_maintenance(const struct sender *sender)
{
    Patch *patch = repeated(own_window(sender), LONGEST_RULE);
    patch->need->whole = true;
    patch->start = sender->start;
    return client_book(sender->client, sender->arena, &(struct order){patch, true}, time(NULL),
                       sender->number > 0);
}

static Reply *rolling(const struct sender *sender)
{
    Patch *patch = own_window(sender);
    patch->need->whole = true;
    return try_maintenance(sender, patch, SITE_NODES / SLOTS_MAX + 1);
}

const struct large_request LARGE_REQUESTS[] = {
    {"unknown_series", unknown_series, "unknown_host"},
    {"unknown_ranges", unknown_ranges, "unknown_host"},
    {"unknown_racks", unknown_racks, "unknown_host"},
    {"power_up", power_up, "unknown_host"},
    {"all_hosts", all_hosts, ""},
    {"scattered", scattered, ""},
    {"whole_site", whole_site, ""},
    {"most_users", most_users, ""},
    {"most_preferences", most_preferences, ""},
    {"longest_selector", longest_selector, ""},
    {"barren_rule", barren_rule, "bad_input"},
    {"series_dry_run", series_dry_run, ""},
    {"series", series, ""},
    {"spanning_series", spanning_series, ""},
    {"scattered_series", scattered_series, ""},
    {"refused", refused, "does_not_fit", BACKDROP_SERIES},
    {"refused_series", refused_series, "does_not_fit", BACKDROP_SERIES},
    {"earliest", earliest, "", BACKDROP_SERIES},
    {"free", free_nodes, "", BACKDROP_SERIES},
    {"list", list, "", BACKDROP_SERIES},
    {"show", show, "", BACKDROP_SERIES},
    {"jobs", jobs, "", BACKDROP_SERIES},
    {"nodes", nodes, "", BACKDROP_SERIES},
    {"usage", usage, "", BACKDROP_SERIES},
    {"alter_reason", alter_reason, "", BACKDROP_SERIES},
    {"alter_nodes", alter_nodes, "", BACKDROP_SERIES},
    {"release_unknown", release_unknown, "unknown_host", BACKDROP_SERIES},
    {"delete", delete_series, "", BACKDROP_SERIES},
    {"maintenance", maintenance, "", BACKDROP_SERIES},
    {"rolling", rolling, "", BACKDROP_SERIES},
    {"wide_alter_users", alter_users, "", BACKDROP_WIDE_SERIES},
    {"wide_delete", delete_series, "", BACKDROP_WIDE_SERIES},
    {"wide_maintenance", repeated_maintenance, "", BACKDROP_WIDE_SERIES},
    {"crowd_refused", refused, "does_not_fit", BACKDROP_CROWD},
    {"crowd_series", long_series_dry_run, "", BACKDROP_CROWD},
    {"crowd_earliest", earliest, "", BACKDROP_CROWD},
    {"crowd_usage", usage, "", BACKDROP_CROWD},
    {"crowd_list", first_page, "", BACKDROP_CROWD},
    {"crowd_maintenance", maintenance, "", BACKDROP_CROWD},
    {"crowd_rolling", rolling, "", BACKDROP_CROWD},
};

const size_t LARGE_REQUEST_COUNT = COUNT_OF(LARGE_REQUESTS);
