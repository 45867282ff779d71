"""Parts of hosts, a server's resources and urgent work, as PBS itself sees them."""

import os
import re
import time

import pytest

import pbs_rig
from rig import until
from test_pbs import WINDOW
from test_pbs_site import ANA, BOB, await_states, start

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def licensed(pbs):
    """A server with ten of matlab."""
    if not pbs_rig.REAL:
        pbs[0].set("resources_available.matlab=10")
    return pbs[0]


def await_start(server, booked):
    """Returns its queue."""
    queue = booked["shards"][0]["native"]
    until(lambda: server.reservations()[queue]["reserve_state"] == "RESV_RUNNING", "it to start")
    return queue


def chunks(server, booked):
    """{host: CPUs}"""
    selects = [server.reservations()[queue]["Resource_List.select"] for queue in server.pieces(booked["id"])]
    return {host: int(cpus) for host, cpus in re.findall(r"host=([^:+]+):ncpus=(\d+)", "+".join(selects))}


def test_two_shares_and_an_outsider_have_one_host(pbs, make_site):
    server = pbs[0]
    peer, host = start(make_site, server), server.hosts[0]
    first = peer("create", "--nodes", 1, "--share", "cpus=2", "--duration", "1h", "--users", ANA)
    second = peer("rsub", "-R", pbs_rig.stamp(time.time() + 2), "-D", 3600, "-l", "select=1:ncpus=1,place=shared", "-U", BOB, env={"TZ": "UTC"})
    assert [chunks(server, booked) for booked in (first, second)] == [{host: 2}, {host: 1}]
    for more in ([], ["--share", "cpus=2"]):
        assert peer.fails(1, "create", "--hosts", host, *more, "--duration", "1h")["code"] == "does_not_fit"

    anas, bobs = await_start(server, first), await_start(server, second)
    assert "violates" in server.call("qsub", "-q", anas, "-l", "select=1:ncpus=3", "--", "/bin/true", user=ANA).stderr
    assert "Unauthorized" in server.call("qsub", "-q", anas, "--", "/bin/true", user=BOB).stderr
    # PBS looks at jobs in their order, so it has passed over the large one once the small one runs.
    large, small = (server.qsub("-l", f"select=1:host={host}:ncpus={cpus}", user=BOB) for cpus in (2, 1))
    await_states(server, {large: "Q", small: "R"})
    inside = [server.qsub("-q", anas, "-l", "select=1:ncpus=2", user=ANA), server.qsub("-q", bobs, user=BOB)]
    await_states(server, {large: "Q", small: "R", **dict.fromkeys(inside, "R")})
    assert all(server.jobs()[job]["exec_vnode"].startswith(f"({host}:") for job in inside)
    assert "while jobs run in it" in peer.fails(1, "alter", first["id"], "--share", "cpus=1")["message"]
    assert chunks(server, first) == {host: 2}
    server.run("qdel", "-W", "force", *server.states())


def test_a_share_is_made_anew_for_another_size_and_keeps_its_queued_jobs(pbs, make_site):
    server = pbs[1]
    peer, hosts = start(make_site, server), server.hosts[2:]
    booked = peer("create", "--hosts", ",".join(hosts), "--share", "cpus=1,memory=2G", "--users", ANA, *WINDOW)
    job = server.qsub("-q", booked["shards"][0]["native"], user=ANA)
    peer("ralter", "-l", "select=2:ncpus=3:mem=10gb", booked["id"])
    assert chunks(server, booked) == dict.fromkeys(hosts, 3)
    (queue,) = until(lambda: len(found := server.reservations()) == 1 and found, "the old native to go")
    assert server.states() == {job: ("Q", queue)}
    assert f"host={hosts[1]}:ncpus=3:mem=10240mb\nResource_List.place = free:shared" in peer.run("rstat", "-f", booked["id"]).stdout


def test_unequal_chunks_get_a_host_each_and_if_shared_the_largest_amount(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    line = ["rsub", "-R", "203103010800", "-D", 3600, "-l"]
    assert chunks(server, peer(*line, "select=1:ncpus=1+1:ncpus=2")) == dict.fromkeys(server.hosts[:2], 4)
    shared = peer.run(*line, "select=1:ncpus=1+1:ncpus=3,place=shared")
    assert "the chunks differ" in shared.stderr
    assert chunks(server, {"id": shared.stdout.split()[0]}) == dict.fromkeys(server.hosts[2:], 3)


def test_a_resource_of_the_server_is_a_licence(licensed, make_site):
    server = licensed
    peer = start(make_site, server)
    booked = peer("create", "--nodes", 1, "--licenses", "matlab:6", "--duration", "1h", "--users", ANA)
    queue = await_start(server, booked)
    assert server.reservations()[queue]["Resource_List.matlab"] == "6"
    assert "matlab" in peer.fails(1, "create", "--nodes", 1, "--licenses", "matlab:5", "--duration", "1h")["message"]
    assert "only together with hosts" in peer.fails(1, "create", "--licenses", "matlab:1", *WINDOW)["message"]
    assert "licences to an urgent" in peer.fails(1, "create", "--urgent", "--nodes", 1, "--licenses", "matlab:1", "--duration", "1h")["message"]
    assert list(server.reservations()) == [queue]

    assert "violates" in server.call("qsub", "-q", queue, "-l", "matlab=7", "--", "/bin/true", user=ANA).stderr
    large, small = (server.qsub("-l", f"matlab={count}", user=BOB) for count in (5, 3))
    await_states(server, {large: "Q", small: "R", server.qsub("-q", queue, "-l", "matlab=6", user=ANA): "R"})
    server.run("qdel", large)
    line = ["rsub", "-R", pbs_rig.stamp(time.time() + 120), "-D", 600, "-l", "select=1:ncpus=1", "-l"]
    peer("list", "--foreign")  # It polls for this.
    assert "matlab" in peer.fails(1, *line, "matlab=2", env={"TZ": "UTC"})["message"]
    last = peer(*line, "matlab=1", env={"TZ": "UTC"})
    assert server.reservations()[last["shards"][0]["native"]]["Resource_List.matlab"] == "1"
    assert "Resource_List.matlab = 1\n" in peer.run("rstat", "-f", last["id"]).stdout
    server.run("qdel", "-W", "force", *server.states())


def test_licences_are_held_once_as_a_share_grows_and_urgent_work_moves_it(licensed, make_site):
    server = licensed
    peer = start(make_site, server)
    booked = peer("create", "--nodes", 1, "--share", "cpus=2", "--licenses", "matlab:6", *WINDOW)

    def expect(hosts, count):
        def held():
            rows = [row for row in server.reservations().values() if row["Reserve_Name"].startswith(booked["id"])]
            return sorted(host for row in rows for host in pbs_rig.hosts(row)), sum(int(row.get("Resource_List.matlab", 0)) for row in rows)
        until(lambda: held() == (hosts, count), f"it to have {hosts} and {count} licences")
    peer("alter", booked["id"], "--nodes", 2)
    expect(server.hosts[:2], 6)
    peer("alter", booked["id"], "--licenses", "matlab:10")
    expect(server.hosts[:2], 10)
    peer("create", "--urgent", "--hosts", server.hosts[0], *WINDOW)
    expect(server.hosts[1:3], 10)
    until(lambda: peer("show", booked["id"])["state"] == "confirmed", "its repair")


@pytest.mark.parametrize("policy", ["requeue", "cancel"])
def test_urgent_work_takes_a_host_from_a_job(pbs, make_site, policy):
    server = pbs[0]
    peer, host = start(make_site, server), server.hosts[0]
    victim, bystander = (server.qsub("-l", f"select=1:host={name}:ncpus=4", user=BOB) for name in server.hosts[:2])
    await_states(server, {victim: "R", bystander: "R"})
    order = ["create", "--urgent", "--hosts", host, "--jobs", policy, "--duration", "1h", "--users", ANA]
    until(lambda: victim in peer.run(*order, "--dry-run").stdout, "resv to see the job")
    assert not server.reservations() and server.states()[victim][0] == "R"

    queue = await_start(server, peer(*order))
    assert queue[0] == "M"
    job = server.qsub("-q", queue, "-l", "select=1:ncpus=4", user=ANA)
    expected = {job: ("R", queue), bystander: ("R", "workq"), **({victim: ("Q", "workq")} if policy == "requeue" else {})}
    until(lambda: server.states() == expected, f"the jobs to be {expected}")
    server.run("qdel", "-W", "force", *server.states())
