/* The budget of connections to a PBS server that knows its clients by privileged ports. Pure.
 *
 * A host has 512 such ports, and each is tied up for a minute after use. When none is left, every
 * PBS client on the host waits. Polls and operations have a budget each, so neither starves the
 * other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's timer runs up to a few seconds late. */
#define PBS_PORT_SECONDS 65

/* An operation of that kind waits once operations have tied up this many ports. */
enum pbs_port_limit {
    PBS_PORTS_FOR_HOLDS = 170, /* the rest is for operations on committed reservations */
    PBS_PORTS_FOR_OPERATIONS = 200,
    PBS_PORTS_FOR_RESCUE = 270, /* of jobs that PBS is about to delete */
};

/* Start with zeros. */
struct pbs_ports {
    bool are_scarce; /* otherwise nothing ever waits */
    int64_t polls_paid_until_ms;
    struct {
        int64_t second;
        uint32_t count;
    } operations[PBS_PORT_SECONDS];
};

void pbs_ports_spend_on_poll(struct pbs_ports *ports, int64_t now_ms, uint32_t count);
void pbs_ports_spend_on_operation(struct pbs_ports *ports, int64_t now_ms, uint32_t count);

/* Polls are slowed and never stopped: the wait grows with the ports that the last one used. */
int64_t pbs_ports_poll_wait_ms(const struct pbs_ports *ports, int64_t now_ms);

/* How many more an operation may use now. */
uint32_t pbs_ports_left(const struct pbs_ports *ports, int64_t now_ms, enum pbs_port_limit limit);

/* How long it is until more than `count` ports are left. At most PBS_PORT_SECONDS. */
int64_t pbs_ports_operation_wait_ms(const struct pbs_ports *ports, int64_t now_ms,
                                    enum pbs_port_limit limit, uint32_t count);
