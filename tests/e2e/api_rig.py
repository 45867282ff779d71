"""Clients of the HTTP API: a plain one that sends anything, and one by others that knows only the OpenAPI document."""

import contextlib
import http.client
import json
import os
import subprocess
from collections import namedtuple
from pathlib import Path

from rig import PATIENCE, PORTS

KEY = b"\0\n" + os.urandom(40) + b"\n"
PROXY_SECRET = "0123456789abcdef0123456789abcdef"
Answer = namedtuple("Answer", "status body headers")


def write_secret(path, content):
    path.touch(0o600)
    path.write_bytes(content)
    return str(path)


def serve(peer, **auth):
    """Gives a peer that has not started an HTTP server, with tokens and a proxy."""
    peer.port = PORTS.take()
    proxy = {"header": "X-Remote-User", "secret_file": write_secret(peer.folder / "proxy.secret", f"{PROXY_SECRET}\n".encode())}
    peer.configure(http=f"127.0.0.1:{peer.port}", auth={"jwt_key": write_secret(peer.folder / "jwt.key", KEY), "proxy": proxy, **auth})


class Client:
    def __init__(self, peer, token=None, **headers):
        self.port = peer.port
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()} | ({"Authorization": f"Bearer {token}"} if token else {})

    def open(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        headers = {"Content-Type": "application/json", **self.headers, **{name.replace("_", "-"): value for name, value in headers.items()}}
        connection.request(method, path if path.startswith("/") else f"/api/v1/{path}", json.dumps(body) if isinstance(body, dict) else body, headers)
        return connection

    def send(self, *arguments, **headers):
        with contextlib.closing(self.open(*arguments, **headers)) as connection:
            answer = connection.getresponse()
            return Answer(answer.status, json.load(answer), answer.headers)

    def __call__(self, status, *arguments, **headers):
        """The body of an answer that must have that status. Of a refusal, its error."""
        answer = self.send(*arguments, **headers)
        assert answer.status == status, answer.body
        return answer.body["error"] if status >= 400 else answer.body


class Stream:
    def __init__(self, client, **headers):
        self.connection = client.open("GET", "events", **headers)
        self.answer = self.connection.getresponse()
        assert (self.answer.status, self.answer.headers["Content-Type"]) == (200, "text/event-stream")
        self.last_id = None

    def __iter__(self):
        for line in self.answer:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "id":
                self.last_id = value
            if field == "data":
                yield json.loads(value)

    def through(self, event, **fields):
        """The events up to the first such one. Heartbeats are left out, and count the time."""
        events, heartbeats = [], 0
        for found in self:
            heartbeats += found["event"] == "heartbeat"
            events += [found] * (found["event"] != "heartbeat" or event == "heartbeat")
            if found == {**found, "event": event, **fields}:
                return events
            assert heartbeats < PATIENCE / 5, events
        raise AssertionError(f"the stream ended after {events}")

    def close(self):
        self.answer.close()
        self.connection.close()


def closed(schema):
    """The same, but that an object may have no field beyond those that it describes."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    return {**{key: closed(value) for key, value in schema.items()}, **({"additionalProperties": False} if "properties" in schema else {})}


class DocumentClient:
    """openapi_client.pl. `prefix` is a command that runs it on another host."""

    def __init__(self, document, folder, server, prefix=()):
        (folder / "openapi.json").write_text(json.dumps(closed(document)))
        (folder / "client.pl").write_text((Path(__file__).parent / "openapi_client.pl").read_text())
        self.process = subprocess.Popen([*prefix, "perl", folder / "client.pl", folder / "openapi.json", server],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.seen = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=PATIENCE)

    def __call__(self, token, status, operation, **parameters):
        """The body of an answer that must have that status, and agree with the document."""
        print(json.dumps({"token": token, "operation": operation, "parameters": parameters}), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert (answer["status"], answer["faults"]) == (status, []), answer
        self.seen.add(operation)
        return json.loads(answer["body"])
