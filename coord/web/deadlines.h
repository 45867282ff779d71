/* Disconnects clients that take too long. libmicrohttpd notices only silence, so a client that
 * sends a byte now and then could keep its connection for ever. Threads may share it. */
#pragma once

#include <stddef.h>

struct deadlines;

/* That of one connection. */
struct deadline;

/* It has a thread, and lives as long as the process. With more than `crowd` connections, each new
 * one ends the one that is nearest to its deadline. */
struct deadlines *deadlines_create(size_t crowd);

/* Remove it before the socket is closed. */
struct deadline *deadline_add(struct deadlines *deadlines, int socket, int seconds);
void deadline_remove(struct deadline *deadline);

/* From now on; 0 for none. */
void deadline_set(struct deadline *deadline, int seconds);
