"""Who may do what, and what junk, floods and silence cost the others."""

import json
import random
import re
import resource
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

import wire
from rig import BIN, run, until

DAY = ["--start", "+1d", "--duration", "1h"]
LIMITS = {"max_nodes": 10, "max_duration": "8h", "max_ahead": "30d", "max_active": 3}


def test_an_ordinary_user_reads_everything_and_changes_nothing(site, as_nobody):
    booked = site.alpha("create", "--nodes", 10, "--users", "nobody", *DAY)
    for command in ["list"], ["show", booked["id"]], ["history", booked["id"]], ["status"], ["nodes"]:
        site.beta(*command, **as_nobody)
    for command in (["create", "--nodes", 1, *DAY], ["maint", "--all", *DAY], ["delete", booked["id"]], ["alter", booked["id"], "--extend", "1h"],
                    ["move", booked["id"], "--to", "gamma"], ["peer", "retire", "gamma"]):
        assert site.beta.fails(1, *command, **as_nobody)["code"] == "not_allowed"
    site.beta.fails(1, "backup", "/dev/null", **as_nobody)
    assert site.alpha("list") == [booked]


@pytest.mark.parametrize("operator", ["nobody", "@nogroup"])
def test_operators_by_name_and_by_group(make_site, as_nobody, operator):
    alpha = make_site(["alpha"], operators=[operator]).start().alpha
    works = alpha("maint", "--all", *DAY)["id"]
    assert alpha("delete", works, **as_nobody)["state"] == "deleted" and alpha("history", works)[-1]["user"] == "nobody"
    alpha.configure(operators=["games", "@games"])
    alpha.reload()
    assert alpha.fails(1, "maint", "--all", *DAY, **as_nobody)["code"] == "not_allowed"


def test_self_service_has_limits_and_users_change_only_their_own(make_site, as_nobody):
    site = make_site(self_service=LIMITS).start()
    for flags, limit in [(["--nodes", 11, *DAY], "max_nodes"), (["--nodes", "1-11", *DAY], "max_nodes"), (["--nodes", "alpha:6,beta:5", *DAY], "max_nodes"),
                         (["--hosts", "alpha[001-008],beta[001-003]", *DAY], "max_nodes"), (["--nodes", 1, "--duration", "9h"], "max_duration"),
                         (["--nodes", 1, "--start", "+31d", "--duration", "1h"], "max_ahead"), (["--nodes", 1, "--repeat", "daily", *DAY], "never ends"),
                         (["--nodes", 1, "--repeat", "daily;COUNT=4", *DAY], "max_active")]:
        assert limit in site.alpha.fails(1, "create", *flags, **as_nobody)["message"]
    site.alpha.fails(1, "maint", "--hosts", "alpha001", *DAY, **as_nobody)

    own = site.alpha("create", "--nodes", 10, *DAY, **as_nobody)
    assert (own["users"], own["creator"]) == (["nobody"], "nobody")
    site.gamma.fails(1, "alter", own["id"], "--duration", "9h", **as_nobody)
    site.gamma("alter", own["id"], "--duration", "8h", **as_nobody)
    site.gamma.fails(1, "delete", site.alpha("create", "--nodes", 1, *DAY)["id"], **as_nobody)

    peers = list(site)
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda i: peers[i % 3].run("create", "--nodes", 1, *DAY, **as_nobody).returncode, range(6)))
    assert sorted(statuses) == [0, 0, 1, 1, 1, 1]
    site.beta("delete", own["id"])
    assert [(entry["user"], entry["peer"], entry["action"]) for entry in site.alpha("history", own["id"]) if entry["user"]] == [
        ("nobody", "alpha", "create"), ("nobody", "gamma", "alter"), ("root", "beta", "delete")]


def field(number, payload):
    """One short length-delimited field of protobuf."""
    assert len(payload) < 128 and number < 16
    return bytes([number << 3 | 2, len(payload)]) + payload


def connect(peer):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(str(peer.folder / "resvd.sock"))
    return client


def frame(body):
    return struct.pack(">I", len(body)) + body


AS_ANOTHER_USER = """
import socket, sys
clients = [socket.socket(socket.AF_UNIX) for _ in range(int(sys.argv[2]))]
for client in clients:
    client.connect(sys.argv[1])
    try:
        client.sendall(bytes.fromhex(sys.argv[3]))
    except OSError:
        pass
print(clients[-1].recv(4096), flush=True)
sys.stdin.read()
"""


def connect_as_nobody(peer, count, payload):
    """Its first line is the answer on the last connection. It keeps them all open until its input ends."""
    return subprocess.Popen(["/usr/bin/python3", "-c", AS_ANOTHER_USER, peer.folder / "resvd.sock", str(count), payload.hex()],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, user="nobody", cwd="/")


def test_a_client_cannot_say_who_it_is(site, as_nobody):
    booked = site.alpha("create", "--nodes", 1, *DAY)
    claims_to_be_root = field(1, booked["id"].encode()) + field(3, field(1, b"root") + b"\x10\x01") + field(12, b"")
    with connect_as_nobody(site.alpha, 1, frame(claims_to_be_root)) as client:
        assert "not_allowed" in client.stdout.readline()


def test_one_user_cannot_crowd_out_the_others(site, as_nobody):
    with connect_as_nobody(site.alpha, 129, b"\0") as flood:
        assert "128 connections" in flood.stdout.readline()
        site.alpha("create", "--nodes", 1, *DAY)
    until(lambda: site.alpha.run("list", **as_nobody).returncode == 0, "the connections to close")
    with connect_as_nobody(site.alpha, 5, struct.pack(">I", 4 << 20)) as flood:
        assert "over 16 MB" in flood.stdout.readline()
        site.alpha("list")


def test_junk_and_silence_on_both_sockets_cost_the_others_nothing(site):
    dice = random.Random(1)
    host, port = json.loads((site.folder / "cluster.json").read_text())["peers"][0]["address"].split(":")
    with ExitStack() as held:
        for size in [0, 1, 3, 10, 64, 1000, 70000] * 5:
            junk = dice.randbytes(size)
            for payload in junk, frame(junk), b"\xff" + bytes(8) + b"\x7f\x03\x00CURVE" + bytes(47) + junk:
                for client in connect(site.alpha), socket.create_connection((host, int(port))):
                    with suppress(ConnectionError):
                        held.enter_context(client).sendall(payload)
        assert site.beta("create", "--nodes", 24, *DAY)["node_count"] == 24
        assert [found["node_count"] for found in site.alpha("list")] == [24]
    with connect(site.alpha) as client:
        client.sendall(struct.pack(">I", 1 << 31))
        assert b"over 4 MB" in client.recv(4096)


def envelope(protocol, *messages):
    return bytes([0x08, protocol, 0x10, protocol]) + b"\x18" + b"\xff" * 7 + b"\x3f" + b"".join(field(6, message) for message in messages)


HANDSHAKE_ENDS = (zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
                  | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_DISCONNECTED)


@pytest.fixture
def dial():
    """Connects to a site's first peer as ZeroMQ would, with the given secret key or with none. Gives None if it is not let in."""
    context = zmq.Context()

    def connect_with(site, secret):
        first = json.loads((site.folder / "cluster.json").read_text())["peers"][0]
        dealer = context.socket(zmq.DEALER)
        if secret:
            dealer.curve_serverkey, dealer.curve_secretkey, dealer.curve_publickey = first["key"].encode(), secret, zmq.curve_public(secret)
        monitor = dealer.get_monitor_socket(HANDSHAKE_ENDS)
        dealer.connect(f"tcp://{first['address']}")
        dialled.extend([dealer, monitor])
        assert monitor.poll(60000)
        return dealer if recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED else None
    dialled = []
    yield connect_with
    context.destroy(linger=0)


def test_a_stranger_gets_nowhere(site, dial):
    site.beta.stop()
    assert dial(site, (site.beta.folder / "secret.key").read_bytes().strip())
    assert not dial(site, None) and not dial(site, zmq.curve_keypair()[1])
    until(lambda: "refused a connection" in site.alpha.log(), "the refusal")


def test_a_peer_of_another_protocol_is_named_and_junk_from_a_peer_is_dropped(site, dial):
    site.beta.stop()
    dealer = dial(site, (site.beta.folder / "secret.key").read_bytes().strip())
    dice = random.Random(1)
    for size in range(200):
        dealer.send_multipart([dice.randbytes(size)] * (1 + size % 2))
    dealer.send(envelope(99))
    until(lambda: "peer beta speaks protocols 99 to 99" in site.alpha.log(), "the message")
    assert "speaks protocol 99" in site.alpha.run("status").stdout
    assert site.alpha("create", "--nodes", "alpha:1,gamma:1", *DAY)["node_count"] == 2


def test_control_characters_reach_neither_log_nor_terminal(site):
    forged = "x\n2031-01-01T00:00:00Z forged\x1b[2J\u202e"
    for command in ["create", "--nodes", 1, "--reason", forged, *DAY], ["show", forged], ["create", "--nodes", 1, "--partitions", forged, *DAY]:
        result = site.alpha.run(*command)
        assert result.returncode in (1, 2) and result.stderr.count("\n") == 1 and not set(result.stderr) & {"\x1b", "\u202e"}
    site.alpha.configure(**{forged: 1})
    site.alpha.config.write_text(site.alpha.config.read_text().replace("\\u001b", "\x1b"))
    site.alpha.process.send_signal(signal.SIGHUP)
    until(lambda: "keeping the old" in site.alpha.log(), "the reload")
    assert "\x1b" not in site.alpha.log() and "\n2031" not in site.alpha.log()


def is_sanitized():
    return b"__asan_init" in (BIN / "resvd").read_bytes()


def test_past_the_limits_the_daemon_refuses_quickly_and_in_little_memory(make_site, as_nobody):
    """The command would refuse these itself, so they go straight to the socket."""
    alpha = make_site(["alpha"], self_service={}).start().alpha
    resource.prlimit(alpha.process.pid, resource.RLIMIT_CPU, (30, 30) if is_sanitized() else (10, 10))
    if not is_sanitized():
        resource.prlimit(alpha.process.pid, resource.RLIMIT_DATA, (512 << 20, 512 << 20))

    def hosts(text):
        return f'need {{ shares {{ hosts: "{text}" }} }}'
    one_node, slot = "need { min_nodes: 1 max_nodes: 1 }", "slots { start: 3000000000 end: 3000003600 }"
    users = " ".join(f'users: "u{number}"' for number in range(1001))
    for spec, slots, cause in [
            (hosts("a[1-1000]b[1-1000]c[1-1000]"), 1, "more than 1000000 hosts"), (hosts("[1]" * 5000), 1, "more than 8 brackets"),
            (hosts("[" * 100000), 1, "numbers and ranges"), (hosts(",".join(["n[1-999999]"] * 1000)), 1, "1000000 hosts"),
            (hosts("x" * 240 + "[1-999999]"), 1, "MB of names"), (f'{one_node} reason: "{"x" * 3000000}"', 1, "longer than 2000"),
            ("need { min_nodes: 1 max_nodes: 4000000000 }", 1, "from 1 to"), (f"{one_node} access {{ {users} }}", 1, "at most 1000 users"),
            (f'{one_node} kind: STANDING series {{ rule: "FREQ=HOURLY;COUNT=99999" zone: "UTC" }}', 99999, "2000")]:
        code, message = wire.refusal(alpha, f"create {{ spec {{ {spec} }} {slot * slots} }}", as_nobody["user"])
        assert code in ("bad_input", "too_large") and cause in message and len(message) < 1100, (code, message[:500])
    assert wire.refusal(alpha, f"create {{ spec {{ {one_node} }} {slot} }}", as_nobody["user"]) == ("", "")
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{alpha.process.pid}/status").read_text())[1])
    assert is_sanitized() or peak_kb < 200 << 10


def test_past_the_limits_the_command_refuses_quickly_and_in_little_memory(make_site, folder):
    alpha = make_site(["alpha"]).start().alpha
    cap = ["--cpu=20"] if is_sanitized() else ["--cpu=5", f"--as={512 << 20}"]
    (folder / "huge").write_text("n[1-999999]\n" * 1000)
    for flags, cause in [(["--hosts", "a[1-1000]b[1-1000]c[1-1000]"], "more than 1000000 hosts"), (["--hosts", "[1]" * 5000], "more than 8 brackets"),
                         (["--hosts", "[" * 100000], "numbers and ranges"), (["--hosts", f"@{folder}/huge"], "at most 1000000 hosts"),
                         (["--hosts", "@/dev/zero"], "larger than"), (["--hosts", "x" * 240 + "[1-999999]"], "MB of names"),
                         (["--nodes", 1, "--reason", "x" * 100000], "longer than 2000"), (["--nodes", "9" * 30], "from 1 to"),
                         (["--nodes", 1, "--users", ",".join(f"u{i}" for i in range(1001))], "at most 1000 users"),
                         (["--nodes", 1, "--repeat", "FREQ=HOURLY;COUNT=999999"], "more than 2000 occurrences")]:
        result = run(*cap, BIN / "resv", "--config", alpha.config, "create", *flags, *DAY, program="prlimit")
        assert result.returncode == 2 and cause in result.stderr and len(result.stderr) < 1100, result.stderr[:500]


def test_a_scheduler_that_never_stops_printing_is_cut_off(make_site, folder):
    (folder / "scontrol").write_text('#!/bin/sh\n[ "$1" = ping ] || head -c 80000000 /dev/zero\n')
    (folder / "scontrol").chmod(0o755)
    alpha = make_site(["alpha"]).alpha
    alpha.configure(scheduler={"type": "slurm", "bin": str(folder)})
    alpha.start()
    until(lambda: "output is over 64 MB" in (alpha("status")["peers"][0]["scheduler_error"] or ""), "the limit")
