/* What a caller and a session say to each other. These calls block. */
#pragma once

#include "base/text.h"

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
