"""No request costs more than it should. Work is judged by CPU time, memory and counts, which a busy machine changes little."""

import functools
import json
import re
import shutil
import socket
import struct
import time
import urllib.request
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import wire
from rig import BIN, PORTS, epoch, run, script, until
from test_tools import bench_ports

START = epoch("2031-03-03T08:00:00Z")
HOUR = ["--start", f"@{START}", "--duration", "1h"]
STALL_MS_MAX = 100
MILLION = "n[1-1000000]"


class TooSlow(AssertionError):
    pass


def best_of_three(test):
    """On a busy virtual machine, the CPU time of the same work is now and then several times as high. Slow work is slow in every attempt.
    Only TooSlow earns another attempt: a wrong answer fails at once."""
    @functools.wraps(test)
    def attempts(**fixtures):
        for _ in range(2):
            try:
                return test(**fixtures)
            except TooSlow as failure:
                warnings.warn(f"measuring again after {failure}")
        return test(**fixtures)
    return attempts


def expect_within(limit, measured, what):
    if measured > limit:
        raise TooSlow(f"{what}: {measured}, where the limit is {limit}")


def cpu_seconds(site):
    """Of all threads of all running peers."""
    threads = [path for peer in site if peer.process for path in Path(f"/proc/{peer.process.pid}/task").glob("*/schedstat")]
    nanoseconds = 0
    for path in threads:
        with suppress(FileNotFoundError, ProcessLookupError):  # A spare thread ends with its last lookup.
            nanoseconds += int(path.read_text().split()[0])
    return nanoseconds / 1e9


def peak_mb(peer):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{peer.process.pid}/status").read_text())[1]) / 1024


def rest(site):
    """Returns the CPU time, once the peers have stopped working."""
    def is_idle():
        before, syncs = cpu_seconds(site), figure(site, "syncs")
        time.sleep(0.3)
        return figure(site, "syncs") == syncs and cpu_seconds(site) - before < 0.03
    until(is_idle, "the peers to come to rest")
    return cpu_seconds(site)


def cost(site, action):
    """The CPU seconds of the action and of all that follows from it."""
    before = rest(site)
    action()
    return rest(site) - before


def expect_cheap(site, action, seconds_max):
    expect_within(seconds_max, cost(site, action), "CPU seconds")


def figure(site, key):
    return [peer[key] for peer in site.alpha("status")["peers"]]


def started(site):
    """A peer counts as lost those that start over a second after it."""
    site.start()
    site.lost_at_start = figure(site, "peers_lost")
    return site


def expect_calm(site):
    assert figure(site, "peers_lost") == site.lost_at_start
    expect_within(STALL_MS_MAX, max(figure(site, "longest_stall_ms")), "the longest stall in ms")


def at_once(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: action(), range(count)))


def book_hours(peer, count):
    """Books `count` reservations of 4 nodes, one in each hour from START on."""
    def encode(start):
        return wire.protoc("--encode=Request", (
            f'create {{ spec {{ need {{ min_nodes: 4 max_nodes: 4 }} }} slots {{ start: {start} end: {start + 3600} }} }}').encode())

    def varint(number):
        return bytes(number >> shift & 127 | 128 * (shift < 28) for shift in range(0, 35, 7))

    first, starts = encode(START), range(START, START + 3600 * count, 3600)
    head = first.removesuffix(varint(START) + b"\x18" + varint(START + 3600))
    assert head != first
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(50)]
        for client in clients:
            client.settimeout(60)
            client.connect(str(peer.folder / "resvd.sock"))
        streams = [stack.enter_context(client.makefile("rb")) for client in clients]
        for at in range(0, count, len(clients)):
            batch = starts[at:at + len(clients)]
            for client, start in zip(clients, batch):
                client.sendall(struct.pack(">I", len(first)) + head + varint(start) + b"\x18" + varint(start + 3600))
            for stream in streams[:len(batch)]:
                stream.read(*struct.unpack(">I", stream.read(4)))
    assert states(peer) == {"confirmed": count}


def states(peer):
    found = [reservation["state"] for reservation in peer("list") if reservation["kind"] == "advance"]
    return {state: found.count(state) for state in set(found)}


def test_limits_have_their_codes(site):
    for need, limit in [('shares { hosts: "n[0-1000000]" }', "1000000"), ('shares { hosts: "r[0-50000]n1" }', "50000"),
                        (f'min_nodes: 1 max_nodes: 1 filter {{ prefer: "{"k," * 4000}k" }}', "8000")]:
        code, message = wire.refusal(site.alpha, f"create {{ spec {{ need {{ {need} }} }} slots {{ start: {START} end: {START + 1} }} }}")
        assert code == "bad_input" and limit in message
    scattered = ",".join(map(str, range(1, 20000, 2)))
    for hosts in (f"n[{scattered}]", "r[1-10000]n1"):
        assert site.alpha.fails(2, "create", "--hosts", hosts, *HOUR, "--repeat", "daily;COUNT=2000")["code"] == "too_large"
    assert site.alpha("list") == []


@pytest.mark.heavy
@pytest.mark.parametrize("hosts, count", [("n[1-20000]", 365), (MILLION, 2000), ("r[1-1000]n[1-9]", 2000)])
@best_of_three
def test_a_series_of_unknown_hosts_is_refused_cheaply(make_site, hosts, count):
    site = started(make_site())

    def refuse():
        assert site.alpha.fails(1, "create", "--hosts", hosts, *HOUR, "--repeat", f"daily;COUNT={count}", "--dry-run")["code"] == "unknown_host"
    expect_cheap(site, refuse, 0.5)
    assert max(map(peak_mb, site)) < 100
    expect_calm(site)


@pytest.mark.heavy
@best_of_three
def test_a_crowd_of_refused_requests_gets_no_peer_counted_dead(make_site, as_nobody):
    site = started(make_site())

    def refuse():
        assert set(at_once(24, lambda: site.alpha.fails(1, "power", "up", MILLION, **as_nobody)["code"])) == {"not_allowed"}
        assert set(at_once(24, lambda: site.alpha.fails(1, "power", "up", MILLION)["code"])) == {"unknown_host"}
        assert set(at_once(100, lambda: site.alpha.fails(1, "create", "--hosts", "n[1-20000]", *HOUR, **as_nobody)["code"])) == {"not_allowed"}
    expect_cheap(site, refuse, 1)
    expect_calm(site)


def test_rights_are_checked_before_a_list_is_read(site, as_nobody):
    assert wire.refusal(site.alpha, 'power { nodes: "n[1-" up: true }')[0] == "bad_input"
    assert wire.refusal(site.alpha, 'power { nodes: "n[1-" up: true }', as_nobody["user"])[0] == "not_allowed"


@pytest.mark.heavy
@best_of_three
def test_handing_back_a_million_hosts_spells_none_out(make_site):
    site = started(make_site())
    booked = site.alpha("create", "--nodes", 2, *HOUR)["id"]

    def refuse():
        assert wire.refusal(site.alpha, f'id: "{booked}" patch {{ release {{ hosts: "{MILLION}" }} }}')[0] == "unknown_host"
    before = peak_mb(site.alpha)
    expect_cheap(site, refuse, 0.1)
    assert peak_mb(site.alpha) - before < 10


def maintain(site, count):
    """Returns the id of maintenance over `count` new reservations, and its cost."""
    book_hours(site.alpha, count)
    made = []
    seconds = cost(site, lambda: made.append(site.alpha("maint", "--all", "--start", f"@{START}", "--duration", f"{count}h")))
    assert states(site.alpha) == {"degraded": count}
    return made[0]["id"], seconds


@pytest.mark.heavy
@best_of_three
def test_maintenance_costs_in_proportion_and_later_deletes_do_not_pay_for_it(make_site):
    _, few = maintain(make_site().start(), 1000)
    site = started(make_site())
    maintenance, many = maintain(site, 8000)
    expect_within(2 * 8 * few, many, "CPU seconds")

    unrelated = site.alpha("create", "--nodes", 4, "--start", f"@{START - 86400}", "--duration", "1h")["id"]
    expect_cheap(site, lambda: site.alpha("delete", unrelated), many / 20)

    site.alpha("delete", maintenance)
    rest(site)
    until(lambda: states(site.alpha) == {"confirmed": 8000}, "all to be repaired")
    expect_calm(site)


@pytest.mark.heavy
@best_of_three
def test_a_small_change_to_a_large_series_is_cheap(make_site):
    site = started(make_site(nodes=10000, repair_ahead="36500d"))
    series = site.alpha("create", "--nodes", 1000, *HOUR, "--repeat", "daily;COUNT=2000")
    expect_cheap(site, lambda: site.alpha("alter", series["id"], "--reason", "x"), 0.4)

    def lose_node():
        site.alpha.configure(scheduler={"type": "builtin", "nodes": [{"names": "alpha[00002-10000]"}, {"names": "alpha00001", "state": "down"}]})
        site.alpha.reload()
        until(lambda: "repair" in site.alpha.actions(series["id"]), "the repair")
    assert "alpha[00001-" in series["shards"][0]["nodes"]
    expect_cheap(site, lose_node, 2)
    shown = site.alpha("show", series["id"])
    assert shown["state"] == "confirmed" and "00001" not in json.dumps(shown["occurrences"])
    assert max(map(peak_mb, site)) < 120
    expect_calm(site)


@pytest.mark.heavy
@best_of_three
def test_a_rule_with_no_occurrence_is_refused_at_once(make_site):
    site = started(make_site())
    rule = "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30"
    limited = run("--cpu=1", BIN / "resv", "--config", site.alpha.config, "create", "--nodes", 1, *HOUR, "--repeat", rule, program="prlimit")
    assert limited.returncode == 2, limited.stderr
    request = (f'create {{ spec {{ kind: STANDING need {{ min_nodes: 1 max_nodes: 1 }} series {{ rule: "{rule}" zone: "Europe/Berlin" '
               f'first_start: {START} duration: 60 endless: true }} }} slots {{ start: {START} end: {START + 60} }} }}')
    codes = []
    expect_cheap(site, lambda: codes.append(wire.refusal(site.alpha, request)[0]), 0.2)
    assert codes == ["bad_input"]


def test_asking_for_jobs_in_a_loop_does_not_poll_each_time(slurm, make_site, folder):
    poll_seconds, requests = 0.4, 80
    commands = folder / "bin"
    commands.mkdir()
    for name in ("scontrol", "sinfo", "sacctmgr", "scancel", "sbatch"):
        (commands / name).symlink_to(shutil.which(name) or "/bin/false")
    script(commands, "squeue", f'sleep {poll_seconds}\nexec {shutil.which("squeue")} "$@"')
    site, address = make_site(names=["alpha"], slurm=slurm), f"127.0.0.1:{PORTS.take()}"
    site.alpha.configure(http=address, scheduler={**site.alpha.settings()["scheduler"], "bin": str(commands), "poll": "1h"})
    booked = site.start().alpha("create", "--nodes", 1, *HOUR)["id"]
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    began, before = time.monotonic(), figure(site, "scheduler_calls")[0]
    for _ in range(requests // 2):
        site.alpha("jobs", booked)
        browser.open(f"http://{address}/api/jobs/{booked}", timeout=60).close()
    polls = figure(site, "scheduler_calls")[0] - before
    # Polls may take two seconds, and after that a fifth of the time. One may be under way at either end.
    assert 0 < polls <= (2 + (time.monotonic() - began) / 5) / poll_seconds + 2


@pytest.mark.heavy
@bench_ports
@best_of_three
def test_the_benchmark_reports_a_crowd_of_large_requests(folder):
    figures = json.loads(run("--only", "bounds", "--request", "scattered", "--dir", folder, "--json", program=BIN / "resv-bench").stdout)
    assert figures["bounds_scattered"]["right"] == 100 and figures["bounds_scattered"]["stall_ms"] > 0
    stall, *others = figures["marks"]
    assert [mark["holds"] for mark in others] == [True] * 3
    expect_within(STALL_MS_MAX, stall["figure"], stall["mark"])
    assert stall["holds"]


@pytest.mark.heavy
@best_of_three
def test_rival_changes_to_a_large_series_all_succeed_without_starting_again(make_site):
    site = started(make_site())
    series = site.alpha("create", "--nodes", 4, *HOUR, "--repeat", "daily;COUNT=500")["id"]

    def alter():
        site.alpha("alter", series, "--reason", "x")
    in_turn = cost(site, lambda: [alter() for _ in range(30)])
    expect_cheap(site, lambda: at_once(30, alter), 2 * in_turn)
