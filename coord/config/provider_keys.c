#include "config/provider_keys.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "config/pools.h"
#include "plan/launch_time.h"

#define METADATA_ENDPOINT "http://169.254.169.254"
#define CAPACITY_AHEAD (7 * DAY)
#define EFA_MAX 32
#define RATE_MAX 1000
#define COMMON_KEYS \
    "type timeout region endpoint image instance_type spot subnet user_data tags profile " \
    "credentials instance_credentials auth_endpoint root_disk parameters launch_rate " \
    "capacity_reservation capacity_ahead "

static char *read_url(struct value value)
{
    char *url = value_text(value, "");
    if (value.json &&
        ((!text_starts(url, "http://") && !text_starts(url, "https://")) || strpbrk(url, " @?#")))
        value_fail(value, "write it as https://HOST[:PORT], with no user or password");
    for (size_t length = strlen(url); length && url[length - 1] == '/';)
        url[--length] = '\0';
    return url;
}

static char *read_region(struct value value)
{
    char *region = value_text(value, "");
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        value_fail(value, "'%.60s' is no region; write one such as eu-west-1", region);
    return region;
}

static void read_tags(struct value tags, Provider *provider)
{
    struct arena *arena = tags.document->arena;
    struct words keys = value_keys(tags);
    for (size_t i = 0; i < keys.count; i++) {
        if (text_starts(keys.items[i], "resv-") || strchr(keys.items[i], '='))
            value_fail(
                value_at(tags, keys.items[i]),
                "a tag's key cannot have '=', and those that start with 'resv-' are resv's own");
        PB_ADD(arena, provider, tags,
               arena_printf(arena, "%s=%s", keys.items[i],
                            value_text(value_at(tags, keys.items[i]), NULL)));
    }
}

/* A bare number is of gigabytes, as in both vendors' APIs. */
static uint32_t read_disk_size(struct value value)
{
    struct error error;
    uint64_t mb = 0;
    const char *text = value.json ? json_object_get_string(value.json) : NULL;
    if (!text)
        return 0;
    if (text_to_number(text, 65536, &mb))
        mb *= 1024;
    else if (!memory_parse(text, &mb, &error))
        mb = 0;
    if (mb < 1024 || mb > UINT64_C(65536) * 1024)
        value_fail(value, "write a size from 1G to 64T, as in \"200G\"");
    return (uint32_t)((mb + 1023) / 1024);
}

static void refuse_own_parameter(struct value value, const char *key, const char *own_keys)
{
    struct words own = text_split(value.document->arena, own_keys, " ");
    for (size_t i = 0; i < own.count; i++)
        if (strcspn(key, ".") == strlen(own.items[i]) && text_starts(key, own.items[i]))
            value_fail(value, "resv sets %s itself; leave it out here", own.items[i]);
}

/* The aws command has other names for lists than a request has. */
static void refuse_plural(struct value value, const char *key)
{
    struct words lists = text_split(
        value.document->arena,
        "BlockDeviceMapping NetworkInterface SecurityGroupId SecurityGroup LicenseSpecification",
        " ");
    for (size_t i = 0; i < lists.count; i++)
        if (text_starts(key, arena_printf(value.document->arena, "%ss.", lists.items[i])))
            value_fail(value, "in a request this list is named %s, with no s", lists.items[i]);
}

/* {"A": {"B": [1]}} becomes A.B.1=1, as in a request. */
static void flatten(struct value value, const char *key, Provider *provider)
{
    struct arena *arena = value.document->arena;
    if (json_object_is_type(value.json, json_type_object)) {
        struct words keys = value_keys(value);
        for (size_t i = 0; i < keys.count; i++)
            flatten(value_at(value, keys.items[i]),
                    arena_printf(arena, "%s%s%s", key, key[0] ? "." : "", keys.items[i]), provider);
    } else if (json_object_is_type(value.json, json_type_array)) {
        for (size_t i = 0; i < value_length(value); i++)
            flatten(value_item(value, i), arena_printf(arena, "%s.%zu", key, i + 1), provider);
    } else if (!value.json || strchr(key, '=') || key[0] < 'A' || key[0] > 'Z') {
        value_fail(
            value,
            "write a parameter of RunInstances with its value, as in \"Monitoring.Enabled\": true");
    } else {
        refuse_own_parameter(value, key,
                             "Action Version DryRun MinCount MaxCount ClientToken ImageId "
                             "InstanceType UserData TagSpecification TagSpecifications");
        refuse_plural(value, key);
        PB_ADD(arena, provider, parameters,
               arena_printf(arena, "%s=%s", key, json_object_get_string(value.json)));
    }
}

static struct words read_names(struct value value)
{
    struct words names = value_one_or_more(value);
    for (size_t i = 0; i < names.count; i++)
        if (strchr(names.items[i], ','))
            value_fail(value, "write several as a list, as in [\"a\", \"b\"]");
    return names;
}

static void read_ec2(struct value item, Pool *pool)
{
    Provider *provider = pool->provider;
    struct value efa = value_at(item, "efa");
    value_is_object(item, COMMON_KEYS
                    "security_groups key_name instance_profile placement_group efa batch");
    PB_SET_WORDS(provider, types, read_names(value_at(item, "instance_type")));
    PB_SET_WORDS(provider, security_groups, read_names(value_at(item, "security_groups")));
    provider->subnet = value_text(value_at(item, "subnet"), "");
    provider->key_name = value_text(value_at(item, "key_name"), "");
    provider->instance_profile = value_text(value_at(item, "instance_profile"), "");
    provider->placement_group = value_text(value_at(item, "placement_group"), "");
    provider->efa = json_object_is_type(efa.json, json_type_boolean)
                        ? value_flag(efa)
                        : value_number(efa, 0, 0, EFA_MAX);
    if (provider->efa && (!provider->subnet[0] || !provider->n_security_groups))
        value_fail(
            efa,
            "it needs \"subnet\", and \"security_groups\" that let the nodes reach each other");
    provider->batch = value_number(value_at(item, "batch"), 0, 1, 1000);
    if (value_is_object(value_at(item, "parameters"), NULL))
        flatten(value_at(item, "parameters"), "", provider);
    /* What EC2 gives an account in each region, unless it has asked for more. */
    pool->calls->every_ms = pool->launches->every_ms = 500;
    pool->calls->burst = 5;
    pool->launches->burst = 1000;
}

static ShapeSize *read_size(struct value item)
{
    ShapeSize *size = PB_NEW(item.document->arena, shape_size);
    size->ocpus = value_number(value_at(item, "ocpus"), 0, 1, 1024);
    size->memory_gb = value_number(value_at(item, "memory_gb"), 0, 1, 65536);
    return size;
}

/* Oracle refuses a size for a shape that has a fixed one. */
static void read_shape(struct value shape, struct value item, bool is_only, Provider *provider)
{
    struct arena *arena = item.document->arena;
    bool has_size = json_object_is_type(shape.json, json_type_object) &&
                    value_is_object(shape, "name ocpus memory_gb");
    char *name = text_or_empty(value_text(has_size ? value_at(shape, "name") : shape, NULL));
    bool is_flexible = is_only || strcasestr(name, "flex") || strcasestr(name, "generic");
    PB_ADD(arena, provider, types, name);
    PB_ADD(arena, provider, sizes,
           has_size      ? read_size(shape)
           : is_flexible ? read_size(item)
                         : PB_NEW(arena, shape_size));
}

static void read_oci(struct value item, Pool *pool)
{
    Provider *provider = pool->provider;
    struct value shapes = value_at(item, value_at(item, "instance_type").json &&
                                                 !value_at(item, "shape").json
                                             ? "instance_type"
                                             : "shape"),
                 parameters = value_at(item, "parameters");
    value_is_object(
        item, COMMON_KEYS
        "shape compartment availability_domain ocpus memory_gb ssh_keys compute_cluster realm");
    bool is_list = json_object_is_type(shapes.json, json_type_array);
    for (size_t i = 0, count = is_list ? value_length(shapes) : 1; i < count; i++)
        read_shape(is_list ? value_item(shapes, i) : shapes, item, count == 1, provider);
    provider->subnet = value_text(value_at(item, "subnet"), NULL);
    provider->compartment = value_text(value_at(item, "compartment"), NULL);
    provider->availability_domain = value_text(value_at(item, "availability_domain"), NULL);
    provider->batch = 1;
    provider->compute_cluster = value_text(value_at(item, "compute_cluster"), "");
    PB_SET_WORDS(provider, ssh_keys, value_one_or_more(value_at(item, "ssh_keys")));
    PB_EACH (char, key, provider, ssh_keys)
        if (!strchr(key, ' ') || strstr(key, "PRIVATE KEY"))
            value_fail(value_at(item, "ssh_keys"),
                       "give the public keys themselves, as in \"ssh-ed25519 AAAA...\"");
    provider->domain = value_text(value_at(item, "realm"), "");
    if (provider->domain[0] &&
        (!strchr(provider->domain, '.') ||
         provider->domain[strspn(provider->domain, "abcdefghijklmnopqrstuvwxyz0123456789-.")]))
        value_fail(value_at(item, "realm"), "write the realm's domain, as in \"oraclecloud.eu\"");
    struct words keys =
        value_is_object(parameters, NULL) ? value_keys(parameters) : (struct words){0};
    for (size_t i = 0; i < keys.count; i++)
        refuse_own_parameter(value_at(parameters, keys.items[i]), keys.items[i],
                             "shape compartmentId availabilityDomain freeformTags");
    provider->details =
        keys.count ? arena_strdup(item.document->arena, json_object_to_json_string(parameters.json))
                   : "";
    /* Oracle names no limit, so this is EC2's rate. */
    pool->calls->every_ms = 500;
    pool->calls->burst = 8;
}

static void read_capacity(struct value item, Pool *pool)
{
    struct value wish = value_at(item, "capacity_reservation"),
                 ahead = value_at(item, "capacity_ahead");
    bool is_id = json_object_is_type(wish.json, json_type_string);
    pool->site_capacity = is_id ? value_text(wish, "") : "";
    pool->reserves_capacity = !is_id && value_flag(wish);
    pool->capacity_ahead = value_seconds(ahead, CAPACITY_AHEAD);
    if (is_id && !text_starts(pool->site_capacity, "cr-") &&
        !text_starts(pool->site_capacity, "ocid1."))
        value_fail(wish,
                   "write true with no quotes, or the id of a capacity reservation that you have");
    if (ahead.json && !pool->reserves_capacity)
        value_fail(ahead, "it goes with \"capacity_reservation\": true");
    bool is_spot = pool->provider->spot;
    PB_EACH (char, parameter, pool->provider, parameters)
        is_spot |= text_equal(parameter, "InstanceMarketOptions.MarketType=spot");
    if ((is_id || pool->reserves_capacity) && is_spot)
        value_fail(wish, "spot instances cannot use it; leave out \"spot\"");
    if (pool->reserves_capacity && !text_or_empty(pool->provider->subnet)[0])
        value_fail(wish, "it needs \"subnet\", which says in which zone");
}

static void read_vendor(struct value item, Pool *pool, bool is_ec2)
{
    Provider *provider = pool->provider;
    struct value opt_in = value_at(item, "instance_credentials");
    (is_ec2 ? read_ec2 : read_oci)(item, pool);
    if (!provider->n_types || provider->n_types > POOL_CHOICES_MAX / 2)
        value_fail(value_at(item, is_ec2 ? "instance_type" : "shape"),
                   "give one, or a list of up to %d to fall back on", POOL_CHOICES_MAX / 2);
    provider->region = read_region(value_at(item, "region"));
    provider->endpoint = read_url(value_at(item, "endpoint"));
    provider->auth_endpoint = read_url(value_at(item, "auth_endpoint"));
    provider->image = value_text(value_at(item, "image"), NULL);
    if (!text_or_empty(provider->image)[0])
        value_fail(value_at(item, "image"), "give the id of the image");
    provider->spot = value_flag(value_at(item, "spot"));
    provider->root_disk_gb = read_disk_size(value_at(item, "root_disk"));
    if (!is_ec2 && provider->root_disk_gb &&
        (provider->root_disk_gb < 50 || provider->root_disk_gb > 32768))
        value_fail(value_at(item, "root_disk"), "Oracle takes a size from 50G to 32T");
    provider->user_data_file = value_path(value_at(item, "user_data"), "");
    read_tags(value_at(item, "tags"), provider);
    provider->profile = value_text(value_at(item, "profile"), "");
    provider->credentials_file = value_text(value_at(item, "credentials"), "");
    if (!text_starts(provider->credentials_file, "~/"))
        provider->credentials_file = value_path(value_at(item, "credentials"), "");
    provider->metadata_endpoint = json_object_is_type(opt_in.json, json_type_string)
                                      ? read_url(opt_in)
                                  : value_flag(opt_in) ? METADATA_ENDPOINT
                                                       : "";
    read_capacity(item, pool);
}

static void read_rate(struct value value, Pool *pool)
{
    bool is_number = json_object_is_type(value.json, json_type_int) ||
                     json_object_is_type(value.json, json_type_double);
    double rate = is_number ? json_object_get_double(value.json) : 0;
    if (value.json && !(rate >= 0.01 && rate <= RATE_MAX))
        value_fail(value,
                   "write how many launches a second the cloud allows, as a number from 0.01 to %d",
                   RATE_MAX);
    if (!value.json || value.document->failed)
        return;
    pool->calls->every_ms = (uint32_t)(1000 / rate + 0.5);
    pool->calls->burst = MAX(pool->calls->burst, (uint32_t)MAX(rate, 1));
    pool->launches->every_ms = pool->launches->burst ? pool->calls->every_ms : 0;
}

void provider_keys_read(struct config *config, struct value item, Pool *pool)
{
    struct arena *arena = config->arena;
    Provider *provider = pool->provider;
    if (!value_is_object(item, NULL))
        value_fail(item, "this key is missing");
    provider->type = value_text(value_at(item, "type"), NULL);
    size_t type = value_choice(value_at(item, "type"), "exec ec2 oci");
    PB_ADD(arena, provider, tags, TAG_CLUSTER "=");
    PB_ADD(arena, provider, tags, arena_printf(arena, TAG_PARTITION "=%s", config->core.partition));
    PB_ADD(arena, provider, tags, arena_printf(arena, TAG_POOL "=%s", pool->name));
    pool->has_tokens = type > 0;
    pool->calls_at_once = LAUNCH_SINGLES_MAX;
    pool->call_timeout_ms =
        (uint64_t)value_milliseconds(value_at(item, "timeout"), type ? 30000 : 60000);
    if (type) {
        read_vendor(item, pool, type == 1);
    } else {
        value_is_object(item, "type start stop list timeout instance_type spot launch_rate");
        PB_SET_WORDS(provider, start, value_command(value_at(item, "start")));
        PB_SET_WORDS(provider, stop, value_command(value_at(item, "stop")));
        PB_SET_WORDS(provider, list, value_command(value_at(item, "list")));
        PB_SET_WORDS(provider, types, value_one_or_more(value_at(item, "instance_type")));
        provider->spot = value_flag(value_at(item, "spot"));
        if (!provider->n_types)
            PB_ADD(arena, provider, types, "");
        if (provider->n_types > POOL_CHOICES_MAX / 2)
            value_fail(value_at(item, "instance_type"), "list at most %d", POOL_CHOICES_MAX / 2);
    }
    read_rate(value_at(item, "launch_rate"), pool);
    for (int spot = provider->spot; spot >= 0; spot--)
        PB_EACH (char, name, provider, types)
            PB_ADD(arena, pool, choices,
                   text_trim(arena, arena_printf(arena, "%s %s", name,
                                                 spot      ? "spot"
                                                 : name[0] ? ""
                                                           : "exec")));
}
