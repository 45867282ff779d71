/* Tells systemd, if that started the process, that it serves. */
#pragma once

void readiness_announce(void);
