#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/process.h"
#include "unit.h"

struct late_reader {
    uv_poll_t poll;
    int gate;
    struct text summary;
};

static void note_summary(void *context, const struct process_result *result)
{
    text_add(&((struct late_reader *)context)->summary, result->summary);
}

/* The command writes and exits within one turn of the loop, which then takes long. */
static void stall(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    assert_int_equal(write(CONTAINER_OF(poll, struct late_reader, poll)->gate, "\n", 1), 1);
    assert_int_equal(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    uv_sleep(300);
    uv_close((uv_handle_t *)poll, NULL);
}

TEST(a_commands_last_words_survive_a_stall_of_the_loop)
{
    /* It lives as long as the process. Volatile keeps the pointer for the leak checker to find. */
    static struct runner *volatile runner;
    uv_loop_t *loop = uv_default_loop();
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    struct late_reader reader = {.gate = gate[1], .summary = {arena}};
    char *line = arena_printf(arena, "read _ <&%d; echo no power >&2; exit 1", gate[0]);
    struct command command = {{(char *[]){"bash", "-c", line}, 3}, .output_limit = 100};
    runner = runner_create(loop, 1);
    runner_run(runner, &command, note_summary, &reader);
    uv_poll_init(loop, &reader.poll, gate[1]);
    uv_poll_start(&reader.poll, UV_WRITABLE, stall);
    /* As if another command had ended, so that this turn also looks for those that have. */
    raise(SIGCHLD);
    uv_run(loop, UV_RUN_DEFAULT);
    assert_string_equal(text_string(&reader.summary), "no power");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commands_last_words_survive_a_stall_of_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
