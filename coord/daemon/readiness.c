#include "daemon/readiness.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* One datagram, as sd_notify(3) describes it. A leading '@' stands for an abstract socket. */
void readiness_announce(const char *status)
{
    char message[200];
    snprintf(message, sizeof message, "READY=1\nSTATUS=%s", status);
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = name ? strlen(name) : 0;
    int link = length && length < sizeof address.sun_path
                   ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)
                   : -1;
    if (link < 0)
        return;
    memcpy(address.sun_path, name, length);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    sendto(link, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(link);
}
