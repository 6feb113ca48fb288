/* fill FILE PODS MEBIBYTES MINUTES: a history of a made-up busy node, which ends now. */
#include <stdio.h>
#include <stdlib.h>

#include "../unit/made_node.h"
#include "base/parse.h"

/* Some pod stalls for 20 s every 20 minutes. */
static bool stalls(unsigned pod, uint64_t second)
{
    return second % 1200 < 20 && pod == second / 1200 % 100;
}

int main(int argc, char **argv)
{
    AUTO(made_node_free) struct made_node node = {.has_noise = true, .stalls = stalls};
    AUTO(store_release) struct store *store = NULL;
    unsigned mebibytes;
    unsigned minutes;
    struct error error;

    if (argc != 5 || parse_unsigned(argv[2], &node.pods) < 0 ||
        parse_unsigned(argv[3], &mebibytes) < 0 || parse_unsigned(argv[4], &minutes) < 0)
        return 2;
    node.time = (clock_ns(CLOCK_REALTIME) / SECOND - (uint64_t)minutes * 60) * SECOND;
    if (store_open_to_write(argv[1], &store, &error) < 0 ||
        store_share(store, 1 << 22, &error) < 0 ||
        made_fill(&node, store, (size_t)mebibytes << 20, minutes, &error) < 0) {
        fprintf(stderr, "fill: %s\n", error.text);
        return EXIT_FAILURE;
    }
    store_unshare(store);
    return EXIT_SUCCESS;
}
