#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/version.h"
#include "cloud/provider.h"
#include "daemon/daemon.h"

static const char USAGE[] =
    "usage: resvd [--config FILE] [--check]\n"
    "\n"
    "Runs one peer of resv in the foreground, and logs to standard error.\n"
    "SIGHUP reloads the configuration. SIGTERM stops it.\n"
    "\n"
    "  --config FILE  default: $RESV_CONFIG, else " CONFIG_DEFAULT_FILE "\n"
    "  --check        only check the configuration, the cluster file, the keys\n"
    "                 and the pools' user data\n"
    "  --version\n"
    "\n"
    "Example:\n"
    "  resvd --config site/alpha/resvd.json\n";

int main(int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"check", no_argument, NULL, 'k'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    const char *file = getenv("RESV_CONFIG");
    bool only_check = false;
    for (int option;
         (option = getopt_long(argc, argv, "h", options, NULL)) != -1 || optind < argc;) {
        if (option == 'c') {
            file = optarg;
        } else if (option == 'k') {
            only_check = true;
        } else {
            bool asked = option == 'h' || option == 'v';
            fputs(option == 'v' ? "resvd " RESV_VERSION "\n" : USAGE, asked ? stdout : stderr);
            return asked ? 0 : 2;
        }
    }
    struct error error;
    struct key_pair keys;
    struct config *config = daemon_read_config(file && file[0] ? file : CONFIG_DEFAULT_FILE,
                                               !only_check, &keys, &error);
    if (config && only_check) {
        bool good = auth_check(&config->auth, &(uint32_t){0}, &error) &&
                    providers_check_files(config, &error);
        if (good)
            printf("%s is valid\n", config->file);
        else
            fprintf(stderr, "resvd: %s\n", error.text);
        config_destroy(config);
        return good ? 0 : 2;
    }
    if (config && daemon_run(config, &keys, &error))
        return 0;
    fprintf(stderr, "resvd: %s\n", error.text);
    return config ? 1 : 2;
}
