"""resvd's socket and store, without resv. Messages are in protobuf's text format, and protoc-c translates them."""

import codecs
import ctypes
import re
import struct
import subprocess

from rig import ROOT

CLIENT = """
import socket, struct, sys
with socket.socket(socket.AF_UNIX) as client:
    client.settimeout(60)
    client.connect(sys.argv[1])
    client.sendall(bytes.fromhex(sys.stdin.read()))
    stream = client.makefile("rb")
    print(stream.read(*struct.unpack(">I", stream.read(4))).hex())
"""


def protoc(flag, data):
    result = subprocess.run(["protoc-c", flag, "client.proto", "stored.proto", "peer.proto", "login.proto"], cwd=ROOT / "proto", input=data,
                            capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def decode(message, data):
    return protoc(f"--decode={message}", data).decode()


def blocks(text, name):
    """The texts of a message's own fields that are messages of that name."""
    return [re.sub(r"^  ", "", body, flags=re.M) for body in re.findall(rf"^{name} {{\n(.*?)^}}$", text, re.M | re.S)]


def values(text, name):
    """A message's own fields of that name, as bytes."""
    return [codecs.escape_decode(value)[0] for value in re.findall(rf'^{name}: "?(.*?)"?$', text, re.M)]


def value(text, name):
    return b"".join(values(text, name)).decode()


def ask(peer, request, user=None):
    """The text of the Reply. The request may be encoded already. A peer of the production site is asked on its own host."""
    body = request if isinstance(request, bytes) else protoc("--encode=Request", request.encode())
    framed = (struct.pack(">I", len(body)) + body).hex()
    client = ["/usr/bin/python3", "-c", CLIENT]
    if hasattr(peer, "host"):
        answer = peer.site.sh(peer.host, user, [*client, "/run/resv/resvd.sock"], text_in=framed)
    else:
        answer = subprocess.run([*client, peer.folder / "resvd.sock"], input=framed, stdout=subprocess.PIPE, text=True, check=True,
                                user=user, group=user and "nogroup", extra_groups=[] if user else None, cwd="/").stdout
    return decode("Reply", bytes.fromhex(answer))


def refusal(peer, request, user=None):
    """The code and the message of the failure. Both are empty if the request was taken."""
    failure = "".join(blocks(ask(peer, request, user), "failure"))
    return value(failure, "code"), value(failure, "message")


def record(peer, reservation, user=None):
    return decode("Record", values(ask(peer, f'id: "{reservation}" show {{}}', user), "records")[0])


class Item(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("data", ctypes.c_void_p)]


def stored_entries(file):
    """The StoredEntry of each reservation in a backup, read with LMDB itself."""
    read_only, no_subdir, no_lock, next_item, hash_bytes = 0x20000, 0x4000, 0x400000, 8, 8
    lmdb, (env, txn, cursor), dbi = ctypes.CDLL("liblmdb.so.0"), [ctypes.c_void_p() for _ in range(3)], ctypes.c_uint()
    key, item, entries = Item(), Item(), []
    assert lmdb.mdb_env_create(ctypes.byref(env)) == 0
    assert lmdb.mdb_env_open(env, bytes(file), read_only | no_subdir | no_lock, 0) == 0
    assert lmdb.mdb_txn_begin(env, None, read_only, ctypes.byref(txn)) == 0
    assert lmdb.mdb_dbi_open(txn, None, 0, ctypes.byref(dbi)) == 0
    assert lmdb.mdb_cursor_open(txn, dbi, ctypes.byref(cursor)) == 0
    while lmdb.mdb_cursor_get(cursor, ctypes.byref(key), ctypes.byref(item), next_item) == 0:
        if ctypes.string_at(key.data, key.size).startswith(b"4entry/"):
            entries.append(decode("StoredEntry", ctypes.string_at(item.data, item.size - hash_bytes)))
    lmdb.mdb_cursor_close(cursor)
    lmdb.mdb_txn_abort(txn)
    lmdb.mdb_env_close(env)
    return entries
