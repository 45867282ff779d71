"""resv rsub and ralter against PBS's own. PBS gets each line, and so does a built-in partition with the same nodes."""

import re
import shlex
import time

import pytest

import pbs_rig
from rig import epoch

pytestmark = pytest.mark.skipif(not pbs_rig.REAL, reason="RESV_TEST_PBS_CONF names no real servers")

# It is between 15:00 and 17:00. {0} to {3} are the hosts, of 4 CPUs each. A list goes on with lines for pbs_ralter.
WHEN = "-R 203103010800 -E 203103011200"
SAME = [
    "-R 0600 -E 1800", "-R 0600.30 -E 0700", "-R 2200 -E 0200", "-R 2200 -E 1800", "-R 1800 -D 3600", "-E 1400 -D 30:00", "-R 1400 -l walltime=1:0:0",
    "-R {day}0800 -D 90", "-R {month}{day}0800 -D 1:30:00.7", "-R3103010800 -E3103020800.15", f"{WHEN} -D 4:00:00 -N run",
    f"{WHEN} -l select=3:ncpus=4", f"{WHEN} -l select=2:ncpus=4:mpiprocs=4:mem=1gb,place=free", f"{WHEN} -l select=2 -l place=scatter:excl",
    f"{WHEN} -l select=1:ncpus=4:mem=1048576+2:mem=1048576:ncpus=4", WHEN + " -l select=1:host={1}+host={3}", f"{WHEN} -l nodes=2:ppn=4",
    WHEN + " -l nodes={2}+{3}", f"{WHEN} -l ncpus=4,mem=2gb", f"{WHEN} -U ana", f"{WHEN} -U '+ana@*'", f"{WHEN} -U +ana,bob@*,-s1 -H '*'",
    f"{WHEN} -l select=2:ncpus=1,place=scatter:shared", f"{WHEN} -l select=1:ncpus=2+2:ncpus=4,place=scatter",
    f"{WHEN} -G +students", f"{WHEN} -m n", f"{WHEN} -W delete_idle_time=600", WHEN + " --hosts {0} {2}",
    "-R 0600 -E 1800 -r 'FREQ=DAILY;COUNT=3'", "-R 0800 -D 1:00:00 -r 'FREQ=WEEKLY;BYDAY=MO,WE;UNTIL={year}{month}{day}T235959'",
    "-R 2000 -E 2100 -r 'FREQ=DAILY;BYHOUR=9,20;COUNT=3'", "-R 0800 -D 600 -r 'FREQ=WEEKLY;BYDAY=TU;COUNT=2'",
    "-R 0600 -E 0700 -r 'FREQ=HOURLY;INTERVAL=2;COUNT=3'",
    [WHEN, "-R 203103010900", "-E 203103011300", "-D 2:00:00", "-R 203103020800 -D 600", "-E 203103021200 -D 1:00:00", "-N other", "-U bob@*"],
]
NEITHER = ["-R 0600", "-D 60", "-R 2400 -D 60", "-R 200101010000 -D 60", f"{WHEN} -D 60", "-R 203103010800 -E 203103010700", "-R 0600 -D 0",
           "-R 0600 -D 2h", f"{WHEN} -l select=1:ncpus=8", f"{WHEN} -l select=5:ncpus=4", f"{WHEN} -q workq", f"{WHEN} word"]


def admitted(entries):
    return {entry.lstrip("+").split("@")[0] for entry in entries if entry and entry[0] != "-"} - {"root"}


def compare(server, queue, ours, line):
    row = server.reservations()[queue]
    hosts = sorted(set(re.findall(r"\(([^:)]+)", row["resv_nodes"])))
    assert pbs_rig.window(row) == (epoch(ours["start"]), epoch(ours["end"])), line
    assert len(hosts) == ours["node_count"], line
    assert row["Reserve_Name"] == (ours.get("name") or "NULL"), line
    assert int(row["reserve_count"]) == max(len(ours.get("occurrences", [])), 1), line
    assert admitted(row["Authorized_Users"].split(",")) == admitted(name for name in ours["users"] if name[0] != "@"), line
    assert admitted(row.get("Authorized_Groups", "").split(",")) == {name[1:] for name in ours["users"] if name[0] == "@"}, line
    return hosts


def test_each_line_gives_what_pbs_gives(pbs, make_site):
    server = pbs[0]
    peer = make_site(["alpha"], scheduler={"type": "builtin", "nodes": [{"names": ",".join(server.hosts), "cpus": 4, "memory": "16G"}]}).start().alpha
    zone = f"Etc/GMT{time.gmtime().tm_hour - 15 + (24 if time.gmtime().tm_hour == 0 else 0):+}"
    env, later = {"TZ": zone, "PBS_TZID": zone}, time.gmtime(time.time() + 20 * 86400)

    def words_of(line):
        return shlex.split(line.format(*server.hosts, day=f"{later.tm_mday:02}", month=f"{later.tm_mon:02}", year=later.tm_year))

    for first, *changes in ([story] if isinstance(story, str) else story for story in SAME):
        answer = server.run("pbs_rsub", *([] if "--hosts" in first else ["-I", "30"]), *words_of(first), **env)
        assert answer.endswith(" CONFIRMED"), first
        queue, ours = answer.split(".")[0], peer("rsub", *words_of(first), env=env)
        hosts = compare(server, queue, ours, first)
        assert "{3}" not in first and "{2}" not in first or hosts == peer.run("hosts", ours["id"]).stdout.split(), first
        for change in changes:
            server.run("pbs_ralter", *(["-I", "30"] if change[1] in "RED" else []), *words_of(change), queue, **env)
            compare(server, queue, peer("ralter", *words_of(change), ours["id"], env=env), change)
        server.run("pbs_rdel", queue)
        peer("rdel", ours["id"])
    for line in NEITHER:
        theirs = server.call("pbs_rsub", "-I", "30", *words_of(line), **env)
        assert not theirs.stdout.endswith(" CONFIRMED\n") and peer.run("rsub", *words_of(line), env=env).returncode in (1, 2), line
