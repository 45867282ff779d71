#include <sys/socket.h>
#include <unistd.h>

#include "agent/caller.h"
#include "agent/frames.h"
#include "agent/proof.h"
#include "unit.h"

/* From the appendix of the SipHash paper, and the first of its authors' vectors. */
TEST(siphash_gives_the_published_values)
{
    uint8_t bytes[RUN_KEY_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    assert_int_equal(siphash(bytes, bytes, 15), UINT64_C(0xA129CA6149BE45E5));
    assert_int_equal(siphash(bytes, bytes, 0), UINT64_C(0x726FDB47DD0E0E31));
}

TEST(a_proof_serves_only_one_side_of_one_connection)
{
    const uint8_t key[RUN_KEY_BYTES] = {1};
    struct challenge challenge = challenge_make();
    struct hello hello = {ROLE_CALLER, 0, "a01", challenge_make()}, other = hello;
    struct sockaddr_in here = {AF_INET, 1, {1}}, elsewhere = {AF_INET, 1, {2}};
    other.name[2] = '2';
    uint64_t proof = proof_make(key, PROVER_CLIENT, challenge, &hello, here);
    assert_int_not_equal(proof, proof_make(key, PROVER_COORDINATOR, challenge, &hello, here));
    assert_int_not_equal(proof, proof_make(key, PROVER_CLIENT, challenge_make(), &hello, here));
    assert_int_not_equal(proof, proof_make(key, PROVER_CLIENT, challenge, &other, here));
    assert_int_not_equal(proof, proof_make(key, PROVER_CLIENT, challenge, &hello, elsewhere));
}

TEST(a_frame_is_taken_only_with_the_key_and_in_its_place)
{
    const uint8_t key[RUN_KEY_BYTES] = {1}, other_key[RUN_KEY_BYTES] = {2};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct signed_stream sender = {ends[0], key}, receiver = {ends[1], key};
    struct text body = {.arena = arena};
    enum frame_type type;
    assert_true(frame_send_signed(&sender, FRAME_START, "ls", 2));
    assert_true(frame_receive_signed(&receiver, &type, &body));
    assert_string_equal(body.bytes, "ls");

    struct signed_stream wrong[] = {{ends[0], other_key, sender.last}, {ends[0], key}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct signed_stream copy = receiver;
        assert_true(frame_send_signed(&wrong[i], FRAME_INPUT, "rm", 2));
        assert_false(frame_receive_signed(&copy, &type, &body));
    }
    assert_true(frame_send_signed(&sender, FRAME_INPUT, "", 0));
    assert_true(frame_receive_signed(&receiver, &type, &body));
    close(ends[0]);
    close(ends[1]);
}

TEST(options_are_skipped_as_ssh_reads_them)
{
    static const struct {
        const char *line, *command;
        bool has_input;
    } cases[] = {
        {"a01 ls -n", "ls -n", true},
        {"-x -q -o BatchMode=yes -p22 ana@a01 ls", "ls", true},
        {"-lann a01 ls", "ls", true},
        {"-xnl ana a01 ls", "ls", false},
        {"a01 -n -l ana ls -l", "ls -l", false},
        {"-- a01 -- -odd", "-odd", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rsh_arguments parsed = rsh_parse(text_split(arena, cases[i].line, " "));
        assert_string_equal(parsed.host, "a01");
        assert_string_equal(text_join(arena, parsed.command.items, parsed.command.count, " "),
                            cases[i].command);
        assert_int_equal(parsed.has_input, cases[i].has_input);
    }
    assert_null(rsh_parse(text_split(arena, "-x -o", " ")).host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(siphash_gives_the_published_values),
        cmocka_unit_test(a_proof_serves_only_one_side_of_one_connection),
        cmocka_unit_test(a_frame_is_taken_only_with_the_key_and_in_its_place),
        cmocka_unit_test(options_are_skipped_as_ssh_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
