#include "agent/proof.h"

#include <sys/random.h>

#include "base/invariant.h"

struct challenge challenge_make(void)
{
    struct challenge challenge;
    INVARIANT(getentropy(&challenge, sizeof challenge) == 0);
    return challenge;
}

uint64_t proof_make(const uint8_t key[RUN_KEY_BYTES], enum prover prover,
                    struct challenge challenge, const struct hello *hello,
                    struct sockaddr_in coordinator)
{
    struct {
        uint64_t prover, address, port;
        struct challenge challenge;
        struct hello hello;
    } covered = {prover, coordinator.sin_addr.s_addr, coordinator.sin_port, challenge, *hello};
    covered.hello.proof = 0;
    return siphash(key, (const uint8_t *)&covered, sizeof covered);
}

static uint64_t little_endian(const uint8_t *bytes, size_t length)
{
    uint64_t word = 0;
    for (size_t i = 0; i < length; i++)
        word |= (uint64_t)bytes[i] << (8 * i);
    return word;
}

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t v[4], int count)
{
    while (count--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

static void absorb(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    sip_rounds(v, 2);
    v[0] ^= word;
}

uint64_t siphash(const uint8_t key[RUN_KEY_BYTES], const uint8_t *bytes, size_t length)
{
    uint64_t k0 = little_endian(key, 8), k1 = little_endian(key + 8, 8);
    uint64_t v[4] = {k0 ^ UINT64_C(0x736F6D6570736575), k1 ^ UINT64_C(0x646F72616E646F6D),
                     k0 ^ UINT64_C(0x6C7967656E657261), k1 ^ UINT64_C(0x7465646279746573)};
    size_t at = 0;
    for (; at + 8 <= length; at += 8)
        absorb(v, little_endian(bytes + at, 8));
    absorb(v, little_endian(bytes + at, length - at) | (uint64_t)length << 56);
    v[2] ^= 0xFF;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
