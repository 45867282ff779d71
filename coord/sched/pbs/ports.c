#include "sched/pbs/ports.h"

#include <stddef.h>

#include "base/invariant.h"

#define POLL_PORT_MS INT64_C(420)
#define POLL_BURST 30

void pbs_ports_spend_on_poll(struct pbs_ports *ports, int64_t now_ms, uint32_t count)
{
    if (ports->are_scarce)
        ports->polls_paid_until_ms = MAX(ports->polls_paid_until_ms, now_ms) + count * POLL_PORT_MS;
}

int64_t pbs_ports_poll_wait_ms(const struct pbs_ports *ports, int64_t now_ms)
{
    return MAX(ports->polls_paid_until_ms - POLL_BURST * POLL_PORT_MS - now_ms, 0);
}

void pbs_ports_spend_on_operation(struct pbs_ports *ports, int64_t now_ms, uint32_t count)
{
    int64_t second = now_ms / 1000, at = second % PBS_PORT_SECONDS;
    if (ports->operations[at].second != second)
        ports->operations[at].count = 0;
    ports->operations[at].second = second;
    ports->operations[at].count += count;
}

uint32_t pbs_ports_left(const struct pbs_ports *ports, int64_t now_ms, enum pbs_port_limit limit)
{
    uint32_t left = limit;
    if (!ports->are_scarce)
        return UINT32_MAX;
    for (size_t i = 0; i < COUNT_OF(ports->operations); i++)
        if (ports->operations[i].second > now_ms / 1000 - PBS_PORT_SECONDS)
            left -= MIN(left, ports->operations[i].count);
    return left;
}

int64_t pbs_ports_operation_wait_ms(const struct pbs_ports *ports, int64_t now_ms,
                                    enum pbs_port_limit limit, uint32_t count)
{
    int64_t wait_ms = 0;
    while (wait_ms < PBS_PORT_SECONDS * INT64_C(1000) &&
           pbs_ports_left(ports, now_ms + wait_ms, limit) <= count)
        wait_ms += 1000;
    return wait_ms;
}
