#include "agent/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/invariant.h"

#define SILENCE_S 60
#define PROBE_S 10
#define GREETING_S 30

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

void network_keep_alive(int socket)
{
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_S);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_S);
    /* Without this, unanswered data would stop the probes for a quarter of an hour. */
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, SILENCE_S * 1000);
}

bool network_read(int file, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(file, (char *)bytes + done, length - done);
        if (count == 0)
            errno = ECONNRESET;
        if (count <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool network_write(int file, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(file, (const char *)bytes + done, length - done);
        /* Launchers leave their standard streams non-blocking. */
        if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){file, POLLOUT}, 1, -1);
        else if (count < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

uint64_t network_raise_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max;
}

/* All but loopback, unless there is no other. */
static struct words own_addresses(struct arena *arena)
{
    struct words addresses = {0};
    struct ifaddrs *first = NULL;
    getifaddrs(&first);
    for (const struct ifaddrs *each = first; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            words_add(
                arena, &addresses,
                arena_strdup(arena, inet_ntoa(((struct sockaddr_in *)each->ifa_addr)->sin_addr)));
    freeifaddrs(first);
    if (!addresses.count)
        words_add(arena, &addresses, "127.0.0.1");
    return addresses;
}

static void read_ports(struct arena *arena, uint64_t *first, uint64_t *last)
{
    const char *range = text_or_empty(getenv("RESV_RUN_PORTS"));
    struct words ends = text_split(arena, range, "-:");
    *first = *last = 0;
    if (range[0] &&
        (!ends.count || ends.count > 2 || !text_to_number(ends.items[0], UINT16_MAX, first) ||
         !text_to_number(ends.items[ends.count - 1], UINT16_MAX, last) || *first > *last))
        run_fail(RUN_NOT_STARTED, "bad RESV_RUN_PORTS '%.60s': write a range such as 60000-60099",
                 range);
}

static int listen_at(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1);
    if (bind(listener, address, sizeof *address) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, address, &(socklen_t){sizeof *address}) == 0)
        return listener;
    close(listener);
    return -1;
}

int network_listen(const struct run *run)
{
    char *chosen = text_or_empty(getenv("RESV_RUN_ADDRESS"));
    struct sockaddr_in address = {.sin_family = AF_INET};
    if (chosen[0] && inet_pton(AF_INET, chosen, &address.sin_addr) != 1)
        run_fail(RUN_NOT_STARTED,
                 "bad RESV_RUN_ADDRESS '%.60s': write one of this host's IPv4 addresses", chosen);
    int listener = -1;
    uint64_t port, last;
    for (read_ports(run->arena, &port, &last); listener < 0 && port <= last; port++) {
        address.sin_port = htons((uint16_t)port);
        listener = listen_at(&address);
    }
    if (listener < 0)
        run_fail(RUN_NOT_STARTED,
                 "cannot listen for the nodes: %s; check RESV_RUN_ADDRESS and RESV_RUN_PORTS",
                 strerror(errno));
    struct words all =
        address.sin_addr.s_addr ? (struct words){&chosen, 1} : own_addresses(run->arena);
    const char *line = arena_printf(run->arena, "%u %s\n", ntohs(address.sin_port),
                                    text_join(run->arena, all.items, all.count, " "));
    run_publish(run, "address", line);
    return listener;
}

static void set_patience(int socket, int name, int seconds)
{
    struct timeval patience = {seconds};
    setsockopt(socket, SOL_SOCKET, name, &patience, sizeof patience);
}

static bool greet(const struct run *run, int socket, struct sockaddr_in address, struct hello hello)
{
    struct challenge challenge;
    struct welcome welcome;
    if (!network_read(socket, &challenge, sizeof challenge))
        return false;
    hello.challenge = challenge_make();
    hello.proof = proof_make(run->key, PROVER_CLIENT, challenge, &hello, address);
    if (!network_write(socket, &hello, sizeof hello) ||
        !network_read(socket, &welcome, sizeof welcome))
        return false;
    errno = EPROTO;
    if (welcome.proof != proof_make(run->key, PROVER_COORDINATOR, challenge, &hello, address))
        return false;
    if (!welcome.is_accepted)
        run_fail(RUN_CANNOT_CONNECT,
                 hello.role == ROLE_CALLER ? "'%s' is no node of this run; see $RESV_HOSTFILE"
                                           : "the run has no place for %s",
                 hello.name);
    return true;
}

/* -1, with errno set, on failure. */
static int try_address(const struct run *run, struct sockaddr_in address, const struct hello *hello,
                       int patience_s)
{
    int made = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
    set_patience(made, SO_SNDTIMEO, patience_s);
    set_patience(made, SO_RCVTIMEO, GREETING_S);
    if (made >= 0 && connect(made, &address, sizeof address) == 0 &&
        greet(run, made, address, *hello)) {
        set_patience(made, SO_SNDTIMEO, 0);
        set_patience(made, SO_RCVTIMEO, 0);
        return made;
    }
    int why = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
    close(made);
    errno = why;
    return -1;
}

/* On another host, an address that both have leads to that host itself, where anyone may listen. */
static struct words find_candidates(const struct run *run, struct sockaddr_in *address)
{
    struct text line = {.arena = run->arena};
    run_read(run, "address", &line);
    struct words all = text_split(run->arena, text_string(&line), " \n"), others = {0},
                 own = own_addresses(run->arena);
    uint64_t port;
    if (all.count < 2 || !text_to_number(all.items[0], UINT16_MAX, &port))
        run_fail(RUN_CANNOT_CONNECT, "the run in %s is over", run->folder);
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    all = (struct words){all.items + 1, all.count - 1};
    for (size_t i = 0; i < all.count; i++)
        if (!words_have(own.items, own.count, all.items[i]))
            words_add(run->arena, &others, all.items[i]);
    return others.count ? others : all;
}

int network_dial(const struct run *run, struct sockaddr_in *address, enum role role,
                 uint32_t number, const char *name)
{
    /* A firewall's silence should not hold up the next address for long. */
    static const int patience_s[] = {2, 10, 30};
    struct hello hello = {role, number};
    memcpy(hello.name, name, strnlen(name, sizeof hello.name - 1));
    char *known = arena_strdup(run->arena, inet_ntoa(address->sin_addr));
    struct words candidates =
        address->sin_family ? (struct words){&known, 1} : find_candidates(run, address);
    struct text failures = {.arena = run->arena};
    bool may_pass = true;
    for (size_t round = 0; round < COUNT_OF(patience_s) && may_pass; round++) {
        failures.length = 0;
        may_pass = false;
        for (size_t i = 0; i < candidates.count; i++) {
            inet_pton(AF_INET, candidates.items[i], &address->sin_addr);
            int made = try_address(run, *address, &hello, patience_s[round]);
            if (made >= 0)
                return made;
            may_pass |= errno == ETIMEDOUT || errno == ECONNRESET;
            text_addf(&failures, " %s: %s.", candidates.items[i], strerror(errno));
        }
    }
    run_fail(RUN_CANNOT_CONNECT, "cannot reach the run's coordinator on TCP port %u, for %s.%s",
             ntohs(address->sin_port), name, text_string(&failures));
}
