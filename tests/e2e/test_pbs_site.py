"""PBS as a production site has it: ordinary users and what they type, defaults, vnodes, large queues and few ports."""

import bisect
import json
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pbs_rig
import rig
from rig import epoch, script, until
from test_pbs import END, START, WINDOW, stand_in_only

# Two users whom every system has, with a home folder, as PBS asks.
ANA, BOB = "daemon", "bin"
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def as_ana(folder):
    return {"user": ANA, "program": shutil.copy(rig.BIN / "resv", folder)}


def start(make_site, server, **settings):
    return make_site([server.name], pbs=[server], **settings).start().peers[server.name]


def book_now(peer, server, *arguments):
    """Returns its id and its queue, once PBS has started it."""
    booked = peer("create", "--duration", "1h", "--users", ANA, *arguments)
    queue = booked["shards"][0]["native"]
    until(lambda: server.reservations()[queue]["reserve_state"] == "RESV_RUNNING", "it to start")
    return booked["id"], queue


def await_states(server, expected):
    until(lambda: {job: server.states()[job][0] for job in expected} == expected, f"the jobs to be {expected}")


def test_nothing_that_a_user_types_puts_the_partition_out_or_passes_for_something_else(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    mine, queue = book_now(peer, server, "--hosts", server.hosts[0])
    forged = f"\udccaJob Id: 999.pbshead{pbs_rig.DELIMITER}Job_Name=x{pbs_rig.DELIMITER}job_state=R|queue={queue}\nqueue = {queue}"
    odd = ["X=.5", "X=0x1F,Y=nan,Z=1.", "X=a\\\\", "X=\u201ca\u2014b\u201d", "X=\udcff\udcc0", "X=\x1c", f"X={forged}", "X=" + "x" * 100000]
    inside = [server.qsub("-h", "-q", queue, "-v", variables, "-A", "lab", user=ANA) for variables in odd]
    inside.append(server.qsub("-h", "-q", queue, "-V", user=ANA, X='"a\'b\\', **{'odd"name': "1"}))
    server.qsub("-h", "-A", forged, user=BOB)
    server.set_offline(server.hosts[3], comment="\u201cfan\u201d")
    text = pbs_rig.forgery("root", mine, server.hosts[2], START, END)
    server.reserve(f"1:host={server.hosts[1]}:ncpus=4", START, END, "-l", f'software="{text}"', user=BOB)
    server.reserve(f"1:host={server.hosts[1]}:ncpus=4", epoch("3001-01-01T00:00:00Z"), epoch("3001-01-02T00:00:00Z"), user=BOB)

    assert {job["id"]: (job["user"], job["state"]) for job in peer("jobs", mine)} == dict.fromkeys(inside, (ANA, "held"))
    other = peer("create", "--nodes", "1-4", *WINDOW)
    assert peer("hosts", other["id"]) == [server.hosts[0], server.hosts[2]]
    peer("alter", mine, "--extend", "1h")
    assert "refused" not in peer.log() and peer("show", mine)["state"] == "running"


@pytest.mark.heavy
def test_large_arrays_and_long_variable_lists_stay_under_the_output_limit(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    mine, queue = book_now(peer, server, "--hosts", server.hosts[0])
    large = {f"V{number}": "x" * 100000 for number in range(10)}
    arrays = [server.qsub("-q", queue, "-J", "1-10000", "-v", "X=" + "x" * 10000, user=ANA), server.qsub("-J", "1-10000", "-l", "select=1:ncpus=4", user=BOB)]
    await_states(server, dict.fromkeys(arrays, "B"))
    held = [server.qsub("-h", "-q", queue, "-V", user=ANA, **large)]
    if server.bin:  # Copies are quicker.
        held += map(str, range(1000, 1069))
        server.edit(lambda state: state["jobs"].update({f"{job}.pbshead": state["jobs"][f"{held[0]}.pbshead"] for job in held}))
    else:
        held += [server.qsub("-h", "-q", queue, "-V", user=ANA, **large) for _ in range(69)]
    expected = {arrays[0]: "pending", **{arrays[0].replace("[]", f"[{index}]"): "running" for index in range(1, 5)}, **dict.fromkeys(held, "held")}

    def listed():
        result = peer.run("--json", "jobs", mine)
        return result.returncode == 0 and {job["id"]: job["state"] for job in json.loads(result.stdout)}
    until(lambda: listed() == expected, "all the jobs to be listed", 150)
    assert "output is over" not in peer.log()


def test_a_reservation_has_all_of_its_hosts_whatever_the_defaults(pbs, make_site):
    server = pbs[1]
    plain, fat = server.hosts[0], server.hosts[3]
    server.set("resources_available.ngpus=2", of=f"node {plain}")
    peer = start(make_site, server)
    for defaults in ([], ["default_chunk.mem=2gb", "default_chunk.mpiprocs=1"]):
        server.set(*defaults)
        peer("list", "--foreign")  # It polls for this.
        mine, queue = book_now(peer, server, "--hosts", f"{plain},{fat}")
        selects = [f"1:host={fat}:ncpus=4:mem=16gb:mpiprocs=4", f"1:host={plain}:mem=8gb:ngpus=2", f"1:host={plain}", f"1:host={plain}"]
        await_states(server, {server.qsub("-q", queue, "-l", f"select={select}", user=ANA): "R" for select in selects})
        assert sorted(job["nodes"] for job in peer("jobs", mine)) == [plain] * 3 + [fat]
        server.run("qdel", "-W", "force", *server.states())
        peer("delete", mine)
        until(lambda: not server.reservations(), "it to be gone", 150)


def test_it_finds_the_commands_and_the_server_by_pbs_conf_alone(pbs, make_site, folder, as_ana):
    server = pbs[0]
    server.settings = {}
    misleading = {"PATH": "/usr/bin:/bin", "PBS_SERVER": "localhost", "PBS_DEFAULT": "localhost", "PBS_SERVER_HOST_NAME": "localhost",
                  "PBS_BATCH_SERVICE_PORT": str(rig.PORTS.take()), "PBS_EXEC": str(folder)}
    site = make_site(["pbs1"], pbs=[server])
    site.pbs1.env = misleading
    booked = site.start().pbs1("create", "--nodes", 1, "--users", ANA, *WINDOW)
    (job,) = site.pbs1("submit", booked["id"], "--each", "--", "-l", "walltime=60", "--", "/bin/true", env=misleading, **as_ana)
    assert server.states() == {job["job"]: ("Q", booked["shards"][0]["native"])}


def test_an_extension_under_an_exclusive_job_is_refused_and_a_shortening_works(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    mine, queue = book_now(peer, server, "--nodes", 2)
    job = server.qsub("-q", queue, "-l", "select=1", "-l", "place=excl", user=ANA)
    await_states(server, {job: "R"})
    end = pbs_rig.window(server.reservations()[queue])[1]
    assert f"while job {job} runs in it with place=excl" in peer.fails(1, "alter", mine, "--extend", "1h")["message"]
    until(lambda: [pbs_rig.window(row)[1] for row in server.reservations().values()] == [end], "nothing to have changed")
    peer("alter", mine, "--end", f"@{end - 600}")
    assert pbs_rig.window(server.reservations()[queue])[1] == end - 600
    server.run("qdel", "-W", "force", job)
    until(lambda: not server.states(), "the job to end")
    assert peer("alter", mine, "--extend", "1h")["state"] == "running" and pbs_rig.window(server.reservations()[queue])[1] == end + 3000


def test_maintenance_is_extended_over_hosts_that_are_busy_or_offline(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    await_states(server, {server.qsub("-l", "walltime=9000", user=BOB): "R"})
    works = peer("maint", "--all", "--duration", "1h")
    native = works["shards"][0]["native"]
    until(lambda: server.reservations()[native]["reserve_state"] == "RESV_RUNNING", "it to start")
    server.set_offline(server.hosts[3])
    peer("alter", works["id"], "--extend", "1h")
    assert {queue: pbs_rig.window(row)[1] for queue, row in server.reservations().items()} == {native: epoch(works["end"]) + 3600}


def test_only_users_whom_pbs_would_take_are_confirmed(pbs, make_site):
    server = pbs[0]
    server.set(f"acl_users={ANA}", "acl_user_enable=True")
    peer = start(make_site, server)
    for flags, words in ((["--users", f"{ANA},{BOB}"], f"no jobs from {BOB}"), (["--users", f"@{BOB}"], f"no member of the group {BOB}"),
                         (["--users", "nosuch"], "no user nosuch"), (["--users", "@nosuch"], "no group nosuch"), (["--accounts", "lab"], "add --users")):
        assert words in peer.fails(1, "create", "--nodes", 1, *flags, *WINDOW)["message"]
    assert not server.reservations()
    queue = peer("create", "--nodes", 1, "--users", f"@{ANA}", *WINDOW)["shards"][0]["native"]
    server.qsub("-q", queue, user=ANA)
    server.run("qmgr", "-c", "set server acl_user_enable=False")
    assert "Unauthorized" in server.call("qsub", "-q", queue, "--", "/bin/true", user=BOB).stderr


def test_two_sites_leave_each_other_alone_and_an_unmarked_native_stays_ours(pbs, make_site):
    server = pbs[0]
    first, second = start(make_site, server), start(make_site, server)
    booked = [peer("create", "--nodes", 1, *WINDOW) for peer in (first, second)]
    natives = [each["shards"][0]["native"] for each in booked]
    assert booked[0]["id"] == booked[1]["id"] and server.pieces(booked[0]["id"]) == dict(zip(natives, [server.hosts[:1], server.hosts[1:2]]))
    second("delete", booked[1]["id"])
    assert list(server.reservations()) == natives[:1]
    second.stop()

    first.stop()
    server.run("pbs_rdel", natives[0])
    unmarked = server.reserve(f"1:host={server.hosts[0]}:ncpus=4", START, END, "-N", booked[0]["id"])
    first.start()
    until(lambda: first("show", booked[0]["id"])["shards"][0]["native"] == unmarked, "it to be taken for the native")
    first("delete", booked[0]["id"])
    assert not server.reservations()


@pytest.mark.heavy
def test_the_queued_jobs_of_a_series_wait_for_the_next_occurrence(pbs, make_site):
    server = pbs[0]
    peer = start(make_site, server)
    series = peer("create", "--nodes", 1, "--users", ANA, "--start", f"@{int(time.time()) + 3}", "--duration", "27s", "--repeat", "FREQ=DAILY;COUNT=2")
    first, second = sorted(server.reservations(), key=lambda queue: pbs_rig.window(server.reservations()[queue]))
    later = ["-a", pbs_rig.stamp(time.time() + 3600)] if pbs_rig.REAL else ["-h"]
    jobs = [server.qsub("-q", first, *more, user=ANA) for more in (["-h"], later, ["-h", "-J", "1-5"], ["-l", "select=1:host=elsewhere"])]
    until(lambda: first not in server.reservations(), "the first occurrence to end")
    assert {job: queue for job, (_, queue) in server.states().items()} == dict.fromkeys(jobs, second)
    assert sorted(job["id"] for job in peer("jobs", series["id"])) == sorted(jobs)


def test_submit_is_qsub_and_keeps_the_job_inside(pbs, make_site, folder, as_ana):
    server = pbs[0]
    peer = start(make_site, server)
    booked = peer("create", "--nodes", 2, "--users", ANA, *WINDOW)
    mine, queue = booked["id"], booked["shards"][0]["native"]
    job = script(folder, "job", ": a\n#OWN -q workq -v C=3 -J 1-3\n#PBS -q workq -v 'A=\"x, y\",B=2' \\\n  -N inside\nsleep 100")

    def submit(*arguments, **env):
        submitted = peer("submit", mine, "--", *arguments, env=env, **as_ana)["job"]
        found = server.jobs()[submitted]
        assert found["queue"] == queue
        return found["Job_Name"], {key: str(value) for key, value in found["Variable_List"].items() if key in ("A", "B", "C", "RESV_ID", "RESV_HOSTS")}
    assert submit("-l", "select=1", job) == ("inside", {"A": "x, y", "B": "2", "RESV_ID": mine})
    assert submit("-l", "select=1", "-N", "own", job, PBS_DPREFIX="#OWN") == submit("-C#OWN", "-Nown", job) == ("own", {"C": "3", "RESV_ID": mine})
    assert submit("-zVN", "all", "-v", "B", "--wrap", "true", B="5", RESV_ID="R9.old", RESV_HOSTS="old") == ("all", {"B": "5", "RESV_ID": mine})

    before = set(server.states())
    for arguments in (["-q", "workq", job], ["-hqworkq", job], [job, "-qworkq", "-N", job], ["-I"]):
        assert peer.fails(2, "submit", mine, "--", *arguments, **as_ana)["code"] == "bad_input"
    assert "never end" in peer.fails(2, "submit", mine, "--each", "--", "-W", "block=true", job, **as_ana)["message"]
    for arguments in (["-Y", "--", "/bin/true"], ["-N", "--", "/bin/true"]):
        peer.run("submit", mine, "--", *arguments, **as_ana)
    for select in ("3:ncpus=4", "1:mem=17gb", "1:ngpus=1", "1:host=" + server.hosts[3]):
        assert peer.fails(1, "submit", mine, "--", "-l", f"select={select}", job, **as_ana)["code"] == "no_shard_fits"
    assert {server.states()[job][1] for job in set(server.states()) - before} <= {queue}

    quiet = peer.run("submit", mine, "--", "-z", job, **as_ana)
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    assert "PBS ends it with the reservation, after 4h" in peer.run("submit", mine, "--", "-l", "select=2:mem=16gb,walltime=5:00:00", job, **as_ana).stderr
    assert len(server.states()) >= len(before) + 2


def test_a_job_goes_where_those_are_that_it_waits_for(pbs, make_site, folder, as_ana):
    peer = make_site(["pbs1", "pbs2"], pbs=pbs).start().pbs1
    mine = peer("create", "--nodes", "pbs1:1,pbs2:1", "--users", ANA, *WINDOW)["id"]
    # Both servers are brought to the same next id.
    last = [int(server.qsub("-h", user=BOB)) for server in pbs]
    for server, number in zip(pbs, last):
        for _ in range(max(last) - number):
            server.qsub("-h", user=BOB)

    def submit(*arguments):
        return peer.run("submit", mine, *arguments, "--", "/bin/true", **as_ana)
    first = submit("--partitions", "pbs2", "--", "--parsable").stdout
    assert first == f"{max(last) + 1}.pbshead\n" and pbs[0].qsub("-h", user=BOB) == first.split(".")[0]
    second = peer("submit", mine, "--", "-W", f"depend=afterok:{first.strip()}", "--", "/bin/true", **as_ana)
    assert second["partition"] == "pbs2" and first.strip() in pbs[1].jobs()[second["job"]]["depend"]

    assert pbs[0].qsub("-h", user=ANA) == second["job"]
    twice = submit("--", f"-Wdepend=afterany:{second['job']}")
    assert twice.returncode == 2 and f"{second['job']}@pbs1 or {second['job']}@pbs2" in twice.stderr
    assert "to pbs2" in submit("--", f"-Wdepend=afterany:{second['job']}@pbs2").stdout
    assert peer("submit", mine, "--", script(folder, "job", f"#PBS -W depend=afterok:{second['job']}@pbs1\ntrue"), **as_ana)["partition"] == "pbs1"
    assert "no job 999999 of yours" in submit("--", "-Wdepend=afterok:999999").stderr
    assert "pbs1 and pbs2" in submit("--", f"-Wdepend=afterok:{first.strip()},afterany:{second['job']}@pbs1").stderr


@pytest.mark.heavy
@stand_in_only
@pytest.mark.skipif(Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").read_text() == "0\n", reason="this kernel ties up no ports")
def test_a_rush_of_bookings_leaves_privileged_ports_for_others(pbs, make_site):
    server = pbs[0]
    server.conf.write_text(server.conf.read_text().replace("munge", "resvport"))
    peer = start(make_site, server)

    def book(day):
        return peer.run("create", "--nodes", 1, "--users", ANA, "--start", f"@{START + day * 86400}", "--duration", "1h")
    with ThreadPoolExecutor(25) as pool:
        results = list(pool.map(book, range(100)))
    refusals = [result.stderr for result in results if result.returncode]
    assert len(refusals) <= 85 and refusals and all(re.search(r"privileged ports .* try again in \d+ s", text) for text in refusals), refusals
    assert [row["Authorized_Users"] for row in server.reservations().values()] == [ANA] * (100 - len(refusals))

    lines = [line.split() for line in Path(f"{server.conf}.connections").read_text().splitlines()]
    times, polls = sorted(float(at) for at, _ in lines), sorted(float(at) for at, command in lines if command == "pbsnodes")
    assert max(bisect.bisect(times, at + 60) - index for index, at in enumerate(times)) <= 400
    assert max(after - before for before, after in zip(polls, polls[1:] + times[-1:])) < 20
