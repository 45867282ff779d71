#include "config/client_file.h"

#include <unistd.h>

#include "base/id.h"

bool client_file_is(struct value root)
{
    return json_object_object_get_ex(root.json, "servers", NULL);
}

static void read_servers(struct config *config, struct value list)
{
    config->servers = cluster_of_peers(list, "name address key");
    if (!config->servers.count)
        value_fail(list, "it lists no peer; make the file with 'resv client-conf'");
}

static void read_clusters(struct config *config, struct value object)
{
    struct words partitions = value_keys(object);
    for (size_t i = 0; i < partitions.count; i++) {
        struct value item = value_at(object, partitions.items[i]);
        if (!id_is_peer_name(partitions.items[i]))
            value_fail(item, "that is no partition's name");
        struct cluster_name name = {partitions.items[i], value_text(item, NULL)};
        ARENA_PUSH(config->arena, config->cluster_names, config->cluster_name_count, name);
    }
}

void client_file_read(struct config *config, struct value root)
{
    struct value partition = value_at(root, "partition"), scheduler = value_at(root, "scheduler");
    value_is_object(root, "servers munge_socket partition scheduler clusters gateways");
    config->cluster_file = config->key_file = config->data = config->socket = config->listen =
        config->http = config->hosts_file = config->clients_listen = "";
    config->core.policy = PB_NEW(config->arena, policy);
    read_servers(config, value_at(root, "servers"));
    config->munge_socket = value_path(value_at(root, "munge_socket"), "");
    config->core.partition = value_text(partition, "");
    if (partition.json && !id_is_peer_name(config->core.partition))
        value_fail(partition, "that is no partition's name");
    config->scheduler = (struct scheduler_config){
        .type = SCHEDULER_BUILTIN.type, .conf = "", .cluster = "", .bin = "", .site = ""};
    if (value_is_object(scheduler, "type conf bin"))
        scheduler_read_config(scheduler, &config->scheduler);
    read_clusters(config, value_at(root, "clusters"));
}

void client_file_find_home(struct config *config)
{
    if (access(config->scheduler.conf, R_OK) != 0)
        config->scheduler.conf = "";
    const Gateway *own = config->core.gateway =
        scheduler_gateway(config->arena, &config->scheduler);
    size_t matches = 0;
    const char *home = NULL;
    for (size_t i = 0; i < config->cluster_name_count && own->cluster[0]; i++)
        if (text_equal(config->cluster_names[i].cluster, own->cluster) && ++matches)
            home = config->cluster_names[i].partition;
    config->is_home_certain = matches == 1;
    if (config->is_home_certain)
        config->core.partition = home;
}
