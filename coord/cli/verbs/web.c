#include "cli/verbs/groups.h"

const struct verb WEB_VERBS[] = {
    {
        .name = "web",
        .summary = "print a link that signs you in to the web page",
        .usage = "",
        .run = verb_web,
        .examples = "resv web\n",
        .details = "Open the link within five minutes, and give it to no one: whoever opens it "
                   "acts as you.",
        .flags = TAKES({FLAG_LIFESPAN, "how long the browser stays signed in (default: 8h)"}),
    },
    {
        .name = "token",
        .summary = "print a token that lets a program use the HTTP API as you",
        .usage = "[--user USER] [--lifespan LENGTH]",
        .run = verb_token,
        .examples = "resv token\n"
                    "resv token --user portal --lifespan 7d\n",
        .details = "Send it in the header 'Authorization: Bearer TOKEN'. Keep it as you would a "
                   "password: it works until it expires.",
        .flags = TAKES({FLAG_USER, "make the token for this user; only operators may name another"},
                       {FLAG_LIFESPAN, "how long the token works (default: 1h)"}),
    },
    {0},
};
