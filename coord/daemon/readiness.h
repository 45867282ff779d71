/* Tells systemd that the daemon is ready, if systemd started it. */
#pragma once

/* `status` is the line that `systemctl status` shows. */
void readiness_announce(const char *status);
