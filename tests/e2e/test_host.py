"""The host around the daemon: its names, its files, its log and its directory of users."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import BIN, NAMES, PORTS, fetch, run, shards, until

WINDOW = ["--start", "2031-03-01", "--duration", "1h"]


@pytest.fixture
def named(make_site, host_of):
    """Three peers that know each other as NAME.test, which no host resolves yet."""
    ports = {name: PORTS.take() for name in NAMES}
    site = make_site(addresses=[f"{name}.test:{port}" for name, port in ports.items()])
    for peer in site:
        peer.host, peer.port = host_of(peer), ports[peer.name]
    return site


def resolve_all(site, address, but=None):
    for peer in site:
        for other in site:
            if not peer == other == but:
                peer.host.resolve(f"{other.name}.test", address)


def book_everywhere(peer):
    assert set(shards(peer("create", "--nodes", "alpha:1,beta:1,gamma:1", *WINDOW))) == set(NAMES)


def is_listening(address, port):
    try:
        socket.create_connection((address, port), timeout=5).close()
    except ConnectionRefusedError:
        return False
    return True


def test_a_slow_name_of_a_dead_peer_cuts_off_no_other(named):
    resolve_all(named, "127.0.0.1")
    booked = named.start().alpha("create", "--nodes", "alpha:1,beta:1", *WINDOW)["id"]

    def losses():
        """Some may be from the start, since a peer counts as down those that start over a second after it."""
        return named.alpha.log().count("peer beta does not"), named.beta.log().count("peer alpha does not")
    at_start = losses()
    with named.alpha.host.hanging("gamma.test"), named.beta.host.hanging("gamma.test"):
        named.gamma.kill()
        until(lambda: named.alpha.host.hung_count() and named.beta.host.hung_count(), "both to look gamma up")
        deadline = time.monotonic() + 2.5  # Twice as long as it takes to count a peer as down.
        until(lambda: named.beta("alter", booked, "--extend", "1m") and time.monotonic() > deadline, "the time to pass")
        assert losses() == at_start
        assert "elect" not in named.alpha.actions(booked)
        named.beta.stop()
        named.beta.start()
        named.settle()
        named.beta("delete", booked)
    book_everywhere(named.start().alpha)


def test_a_peer_that_moves_is_found_at_its_new_address(named):
    resolve_all(named, "127.0.0.1")
    named.start().gamma.stop()
    for peer in named:
        peer.host.resolve("gamma.test", "127.0.0.2")
    book_everywhere(named.start().alpha)


def test_each_address_of_a_name_is_tried_though_its_peer_is_heard(named):
    resolve_all(named, "127.0.0.2")
    named.alpha.host.resolve("gamma.test", "127.0.0.3", "127.0.0.2")
    book_everywhere(named.start().alpha)


def test_peers_with_two_good_addresses_keep_their_connections(named):
    for peer in named:
        for other in named:
            peer.host.resolve(f"{other.name}.test", "127.0.0.2", "127.0.0.3")
    booked = named.start().alpha("create", "--nodes", "alpha:1,beta:1,gamma:1", *WINDOW)["id"]

    def connections():
        lines = subprocess.run(["ss", "-Htn", "state", "established", f"dport = {named.gamma.port}"], capture_output=True, text=True, check=True).stdout
        return {tuple(line.split()[2:]) for line in lines.splitlines()}

    def after_a_change():
        named.gamma("alter", booked, "--extend", "1m")
        return connections()
    before = connections()
    named.gamma.process.send_signal(signal.SIGSTOP)
    until(lambda: (now := connections()) and not now & before, "the others to dial again")
    named.gamma.process.send_signal(signal.SIGCONT)
    named.settle()
    until(lambda: (first := after_a_change()) and all(after_a_change() == first for _ in range(10)), "the connections to last")


def test_the_own_name_may_resolve_late(named):
    http = PORTS.take()
    named.alpha.configure(http=f"alpha.test:{http}")
    resolve_all(named, "127.0.0.1", but=named.alpha)
    for peer in named:
        peer.start()
    assert f"cannot listen on alpha.test:{named.alpha.port}" in named.alpha.log() and "cannot serve HTTP" in named.alpha.log()
    named.alpha("create", "--nodes", "alpha:1", *WINDOW)
    named.alpha.host.resolve("alpha.test", "127.0.0.1")
    named.settle()
    book_everywhere(named.beta)
    named.alpha.await_log("serving HTTP")
    assert fetch(f"http://127.0.0.1:{http}/healthz")[0] == 200


def test_names_may_have_only_ipv6_addresses(named):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6")
    http = PORTS.take()
    named.alpha.configure(http=f"alpha.test:{http}")
    resolve_all(named, "::1")
    book_everywhere(named.start().alpha)
    assert fetch(f"http://[::1]:{http}/healthz")[0] == 200 and not is_listening("127.0.0.1", named.alpha.port)


@pytest.fixture
def own_network():
    """The wrapper for a network with no way out, whose addresses are not loopback addresses."""
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root")
    space = f"resv-{os.getpid()}-names"
    subprocess.run(["ip", "netns", "add", space], check=True)
    try:
        subprocess.run(["ip", "-n", space, "-batch", "-"], input="link set lo up\naddress add 10.77.1.1/32 dev lo\n", text=True, check=True)
        yield ["ip", "netns", "exec", space]
    finally:
        subprocess.run(["ip", "netns", "delete", space], check=True)


def test_an_own_name_that_is_127_0_1_1_does_not_hide_the_peer(own_network, named):
    resolve_all(named, "10.77.1.1")
    for peer in named:
        peer.wrapper = own_network
    named.alpha.host.resolve("alpha.test", "127.0.1.1")
    book_everywhere(named.start().beta)
    assert "is a loopback address here" in named.alpha.log() and "loopback" not in named.beta.log()


def test_a_site_on_loopback_stays_there(named):
    resolve_all(named, "127.0.1.1")
    named.start()
    assert is_listening("127.0.1.1", named.alpha.port) and not is_listening("127.0.0.1", named.alpha.port)


def test_the_daemon_waits_for_slurm_conf(slurm, make_site, folder):
    site, mount = make_site(["alpha"], slurm=slurm), folder / "nfs"
    peer = site.alpha
    peer.configure(scheduler={**peer.settings()["scheduler"], "conf": str(mount / "slurm.conf")})
    check = run("--config", peer.config, "--check", program=BIN / "resvd")
    assert check.returncode == 2 and str(mount) in check.stderr
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        peer.env["NOTIFY_SOCKET"] = str(folder / "notify")
        peer.launch()
        assert systemd.recv(200).startswith(b"READY=1\nSTATUS=waiting") and "waiting for it" in peer.log()
        mount.symlink_to(slurm.conf("alpha").parent)
        assert systemd.recv(200) == b"READY=1\nSTATUS="
    site.settle()
    assert peer("create", "--nodes", 1, *WINDOW)["id"] in slurm.reservations("alpha")


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_lines_that_nothing_reads_are_dropped_and_counted(make_site, kind):
    peer = make_site(["alpha"], hooks=[{"events": ["confirm"], "command": ["sh", "-c", "printf %0500d 0 >&2; exit 1"]}]).alpha
    if kind == "pipe":
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    else:
        ends = socket.socketpair()
        ends[1].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        reader, writer = [end.detach() for end in ends]
    peer.process = subprocess.Popen([BIN / "resvd", "--config", peer.config], stderr=writer)
    os.close(writer)

    def cause_a_line():
        return peer("delete", peer("create", "--nodes", 1, *WINDOW)["id"])
    with open(reader, "rb", buffering=0) as log:
        assert b"is ready" in log.readline()
        until(lambda: cause_a_line() and peer.status()["dropped_log_lines"] >= 3, "lines to be dropped")
        assert "log_unread" in [note["code"] for note in json.loads(peer.run("--json", "doctor").stdout)["notes"]]
        os.set_blocking(reader, False)
        until(lambda: cause_a_line() and b"lines of the log, which nothing was reading" in (log.read() or b""), "the count in the log")
    cause_a_line()  # Nor does a reader that has gone stop it.


def test_slow_lookups_of_users_starve_neither_polls_nor_other_work(slurm, make_site, host_of, as_nobody):
    site = make_site(["alpha"], slurm=slurm, self_service={"max_nodes": 1})
    peer, host = site.alpha, host_of(site.alpha)
    site.start()
    with ThreadPoolExecutor(12) as pool:
        with host.hanging("nobody"), host.hanging("games"):
            callers = [pool.submit(peer, "list", **as_nobody) for _ in range(6)]
            until(lambda: host.hung_count() == 6, "more lookups to hang than libuv has threads")
            bookings = [pool.submit(peer, "create", "--nodes", 1, "--users", "games", *WINDOW) for _ in range(5)]
            until(lambda: host.hung_count() > 6, "a booking's lookup to hang")
            slurm.run("alpha", "scontrol", "update", "NodeName=alpha008", "State=DRAIN", "Reason=test")
            until(lambda: peer.status()["usable_count"] == 7, "a poll to see the drain")
            assert peer("create", "--nodes", 1, "--start", "2031-04-01", "--duration", "1h", "--repeat", "daily;COUNT=2", "--dry-run")
            assert not any(call.done() for call in callers + bookings)
        assert all(call.result() is not None for call in callers)
        assert {booking.result()["id"] for booking in bookings} == set(slurm.reservations("alpha"))
