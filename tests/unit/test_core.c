/* The scripted runs in sim/stories.c, one test each. With a story's name as argument, tells it. */
#include "sim/stories.h"
#include "unit.h"

static bool traces;

static void play(void **state)
{
    char violation[512];
    if (!stories_play(*state, traces, violation))
        fail_msg("%s", violation);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[64];
    size_t count = 0;
    traces = argc > 1;
    for (const struct story *story = STORIES; story->name && count < COUNT_OF(tests); story++)
        if (!traces || text_equal(story->name, argv[1]))
            tests[count++] = (struct CMUnitTest){
                .name = story->name, .test_func = play, .initial_state = (void *)story};
    return _cmocka_run_group_tests("stories", tests, count, NULL, NULL);
}
