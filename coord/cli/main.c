#include <stdio.h>
#include <time.h>

#include "cli/arguments.h"

int main(int argc, char **argv)
{
    static struct cli cli; /* Static, so that its memory is reachable at any exit. */
    cli = (struct cli){.arena = arena_create(), .now = time(NULL)};
    arguments_parse(&cli, argc, argv);
    cli.verb->run(&cli);
    if (fflush(stdout) != 0) {
        perror("resv: it was done, but the output could not be written");
        return EXIT_UNKNOWN;
    }
    return EXIT_DONE;
}
