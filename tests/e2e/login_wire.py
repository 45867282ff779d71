"""resvd's port for login nodes, without resv. The openssl command speaks TLS, and munge's own commands make credentials."""

import ctypes
import hashlib
import os
import struct
import subprocess

import zmq
from zmq.utils import z85

import wire
from rig import PATIENCE, until


class Munge:
    """A munged of the test's own. Those that are given the same key trust each other."""

    def __init__(self, folder, key):
        self.folder, self.socket, self.process = folder, folder / "socket", None
        folder.mkdir()
        (folder / "key").write_bytes(key)
        (folder / "key").chmod(0o600)

    def start(self, *flags):
        files = [f"--{name}-file={self.folder / name}" for name in ("key", "pid", "seed")]
        self.process = subprocess.Popen(["/usr/sbin/munged", "--foreground", "--force", f"--socket={self.socket}", *files, *flags],
                                        stderr=subprocess.DEVNULL)
        until(lambda: subprocess.run(["munge", "-n", "-S", self.socket], capture_output=True, check=False).returncode == 0, "munged to start")
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE)
        self.process = None

    def encode(self, payload, *flags):
        return subprocess.run(["munge", "-S", self.socket, *flags], input=payload, capture_output=True, check=True).stdout.strip()

    def has_expired(self, credential):
        return b"Expired" in subprocess.run(["unmunge", "-S", self.socket], input=credential, capture_output=True, check=False).stdout


def encode(request):
    return wire.protoc("--encode=Request", request.encode())


def frame(body):
    return struct.pack(">I", len(body)) + body


class Connection:
    """To one of the client file's servers. It has been greeted."""

    def __init__(self, server):
        self.key = server["key"].encode()
        public, secret = zmq.curve_keypair()
        shared = ctypes.create_string_buffer(32)
        assert ctypes.CDLL("libsodium.so.23").crypto_scalarmult(shared, z85.decode(secret), z85.decode(self.key)) == 0
        psk = hashlib.sha256(b"resv login psk 1\0" + public + self.key + shared.raw).hexdigest()
        self.process = subprocess.Popen(
            ["openssl", "s_client", "-quiet", "-tls1_3", "-connect", server["address"], "-psk", psk, "-psk_identity", public],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})
        self.challenge = wire.values(wire.decode("Greeting", self.receive()), "challenge")[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def payload(self, request):
        return b"resv login 1\0" + self.key + self.challenge + hashlib.sha256(request).digest()

    def send(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def receive(self):
        return self.process.stdout.read(*struct.unpack(">I", self.process.stdout.read(4)))

    def answer(self):
        """The text of the Reply."""
        return wire.decode("Reply", b"".join(wire.values(wire.decode("LoginAnswer", self.receive()), "reply")))

    def ask(self, credential, request):
        self.send(frame(credential) + frame(request))
        return self.answer()


def failure(reply):
    """Its code and message, which are empty if the request was taken."""
    text = "".join(wire.blocks(reply, "failure"))
    return wire.value(text, "code"), wire.value(text, "message")
