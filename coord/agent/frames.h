/* What a caller and a session say to each other. These calls block. */
#pragma once

#include "agent/run.h"

#define FRAME_CHUNK_BYTES (1 << 16)

enum frame_type {
    FRAME_INPUT,  /* an empty one ends the input */
    FRAME_OUTPUT, /* these three are numbered as their descriptors are */
    FRAME_ERRORS,
    FRAME_START,  /* the fields: working folder, line of shell, list of variables */
    FRAME_STATUS, /* one byte */
};

bool frame_send(int socket, enum frame_type type, const void *bytes, size_t length);

/* Replaces the body's contents. False if the connection has ended. */
bool frame_receive(int socket, enum frame_type *type, struct text *body);

/* A caller signs its frames, each together with the one before. So one who passes on the handshake
 * between the real ends still cannot have anything run. Both ends start with `last` at 0. */
struct signed_stream {
    int socket;
    const uint8_t *key;
    uint64_t last;
};

bool frame_send_signed(struct signed_stream *stream, enum frame_type type, const void *bytes,
                       size_t length);

/* Also false if the signature is wrong. */
bool frame_receive_signed(struct signed_stream *stream, enum frame_type *type, struct text *body);
