#include "net/resolver.h"

#include <netdb.h>
#include <uthash.h>

#include "base/invariant.h"
#include "base/log.h"
#include "config/cluster.h"
#include "process/blocking.h"

#define REFRESH_MS 1000

struct answer {
    struct arena *arena;
    struct resolved resolved;
};

struct name {
    UT_hash_handle hh;
    struct resolver *resolver;
    struct answer known, coming; /* the second belongs to the lookup's thread */
    uv_work_t work;
    bool is_pending;
    uint64_t refresh_at;
    char address[];
};

struct resolver {
    uv_loop_t *loop;
    struct name *names;
    void (*on_answer)(void *context);
    void *context;
};

struct resolver *resolver_create(uv_loop_t *loop, void (*on_answer)(void *context), void *context)
{
    struct resolver *resolver = must_alloc(sizeof *resolver);
    *resolver = (struct resolver){loop, NULL, on_answer, context};
    return resolver;
}

static void add_endpoints(struct answer *answer, const struct addrinfo *found, int family)
{
    for (; found; found = found->ai_next) {
        char host[NI_MAXHOST], port[NI_MAXSERV];
        if (found->ai_family != family ||
            getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                        NI_NUMERICHOST | NI_NUMERICSERV) != 0)
            continue;
        struct words *endpoints = &answer->resolved.endpoints;
        char *endpoint = arena_printf(
            answer->arena, family == AF_INET ? "tcp://%s:%s" : "tcp://[%s]:%s", host, port);
        answer->resolved.is_loopback &= text_starts(host, "127.") || text_equal(host, "::1");
        if (!words_have(endpoints->items, endpoints->count, endpoint))
            words_add(answer->arena, endpoints, endpoint);
    }
}

static struct answer look_up(const char *address, int flags)
{
    struct answer answer = {arena_create(), {.is_number = flags & AI_NUMERICHOST}};
    struct addrinfo *found;
    int status = cluster_resolve_address(address, flags, &found);
    if (status) {
        answer.resolved.error = gai_strerror(status);
        return answer;
    }
    answer.resolved.is_loopback = true;
    add_endpoints(&answer, found, AF_INET);
    add_endpoints(&answer, found, AF_INET6);
    freeaddrinfo(found);
    return answer;
}

static void take(struct name *name, struct answer answer)
{
    if (answer.resolved.error && !name->known.resolved.error)
        log_line(LOG_LEVEL_WARNING, "cannot resolve %s: %s; trying again", name->address,
                 answer.resolved.error);
    name->known.resolved.error = answer.resolved.error;
    arena_destroy(answer.resolved.error ? answer.arena : name->known.arena);
    if (!answer.resolved.error)
        name->known = answer;
}

static void run(uv_work_t *work)
{
    struct name *name = CONTAINER_OF(work, struct name, work);
    name->coming = look_up(name->address, 0);
}

static void on_done(uv_work_t *work, int status)
{
    (void)status;
    struct name *name = CONTAINER_OF(work, struct name, work);
    name->is_pending = false;
    name->refresh_at = uv_now(work->loop) + REFRESH_MS;
    take(name, name->coming);
    name->resolver->on_answer(name->resolver->context);
}

static void refresh(struct name *name)
{
    uv_loop_t *loop = name->resolver->loop;
    if (name->is_pending || name->known.resolved.is_number || uv_now(loop) < name->refresh_at)
        return;
    name->is_pending = true;
    blocking_queue(loop, BLOCKING_HOSTS, &name->work, run, on_done);
}

static struct name *name_of(struct resolver *resolver, const char *address)
{
    struct name *name;
    HASH_FIND_STR(resolver->names, address, name);
    if (name)
        return name;
    name = must_alloc(sizeof *name + strlen(address) + 1);
    name->resolver = resolver;
    memcpy(name->address, address, strlen(address));
    HASH_ADD_STR(resolver->names, address, name);
    struct answer number = look_up(address, AI_NUMERICHOST);
    if (number.resolved.error)
        arena_destroy(number.arena);
    else
        name->known = number;
    return name;
}

const struct resolved *resolver_find(struct resolver *resolver, const char *address)
{
    struct name *name = name_of(resolver, address);
    if (!name->known.resolved.endpoints.count)
        refresh(name);
    return &name->known.resolved;
}

void resolver_refresh(struct resolver *resolver, const char *address)
{
    refresh(name_of(resolver, address));
}

void resolver_prime(struct resolver *resolver, const char *address)
{
    struct name *name = name_of(resolver, address);
    if (!name->known.resolved.is_number)
        take(name, look_up(address, 0));
}
