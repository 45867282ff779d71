"""The stand-in for PBS's commands, against recordings of OpenPBS 23.06.06.

With real servers, RESV_RECORD_PBS=1 writes life.jsonl anew.
"""

import json
import os
import re
import time

import pytest

import pbs_rig
from pbs_rig import parse_reservations, stamp
from rig import ROOT, until

RECORDINGS = ROOT / "tests/fixtures/pbs"
ATTRIBUTES = ["Reserve_Name", "Reserve_Owner", "reserve_state", "reserve_substate", "reserve_start", "reserve_end", "queue", "Resource_List.select",
              "Authorized_Users"]


@pytest.mark.skipif(not (pbs_rig.REAL and os.environ.get("RESV_RECORD_PBS")), reason="it only records")
def test_record(pbs):
    server, lines = pbs[0], []
    one, two, three, four = server.hosts

    def record(*argv, pause=0):
        time.sleep(pause)
        now, result = int(time.time()), server.call(*argv)
        if argv[0] == "qstat":
            jobs = json.loads(result.stdout).get("Jobs", {})
            result.stdout = json.dumps({"Jobs": {key: {field: job[field] for field in ("job_state", "queue")} for key, job in jobs.items()}})
        lines.append({"argv": argv, "env": {"TZ": "UTC"}, "exit": result.returncode, "stdout": result.stdout, "stderr": result.stderr, "now": now})
        return result.stdout.strip().split(".")[0]

    def select(*hosts):
        return "select=" + "+".join(f"1:host={host}:ncpus=4" for host in hosts)

    def book(start, end, *hosts):
        return record("pbs_rsub", "-N", "R1.a", "-R", stamp(start), "-E", stamp(end), "-l", select(*hosts), "-l", "place=exclhost", "-m", "n", "-I", "-15")
    now, later = int(time.time()), 1925000000
    running = book(now + 3, now + 900, one, two)
    record("pbs_ralter", "-U", "nobody,root", running)
    job = record("qsub", "-q", running, "-l", f"select=1:host={one}", "-l", "walltime=600", "--", "/bin/sleep", "500", pause=4)
    held = record("qsub", "-h", "-q", running, "-l", "walltime=600", "--", "/bin/true")
    record("qstat", "-f", "-F", "json", "-t", pause=2)
    parking = record("pbs_rsub", "-N", "R1.a+parked", "-R", "209912312300.00", "-E", "209912312301.00", "--hosts", four)
    for argv in (["qmove", parking, held], ["qmove", "workq", job], ["pbs_ralter", "-l", select(two), "-I", "15", running],
                 ["pbs_ralter", "-l", select(three), "-I", "15", running], ["pbs_ralter", "-l", select(one), "-I", "15", running],
                 ["pbs_ralter", "-E", stamp(now + 1200), "-I", "15", running], ["qstat", "-f", "-F", "json", "-t"], ["pbs_rdel", parking],
                 ["qstat", "-f", "-F", "json", "-t"], ["pbs_rdel", parking], ["pbs_ralter", "-U", "root", parking], ["qsub", "-q", parking, "--", "/bin/true"]):
        record(*argv)
    plain = record("qsub", "-l", f"select=1:host={three}", "-l", "walltime=600", "--", "/bin/sleep", "500")
    until(lambda: "job_state = R" in server.call("qstat", "-f", plain).stdout, "the job runs")
    record("pbs_rsub", "--job", plain)
    record("qstat", "-f", "-F", "json", "-t", pause=1)
    future = book(later, later + 3600, two, three, four)
    record("pbs_ralter", "-R", stamp(later + 60), "-I", "15", future)
    record("pbsnodes", "-o", "-C", "why", server.moms[four])
    record("pbs_rstat", "-f", future, pause=1)
    book(later + 9000, later + 9900, four)
    record("pbs_ralter", "-E", stamp(later + 7200), "-I", "15", future)
    record("pbs_ralter", "-l", select(two, three), "-I", "15", future)
    record("pbsnodes", "-r", "-C", "", server.moms[four])
    record("pbs_rsub", "-N", "M1.a", "-R", stamp(later + 3601), "-E", stamp(later + 7200), "--hosts", two)
    record("pbs_rstat", "-f", future)
    record("pbs_rsub", "-N", "M2.a", "-R", stamp(later + 3600), "-E", stamp(later + 7200), "--hosts", three)
    record("pbs_rstat", "-f", future)
    assert len(lines) > 30
    (RECORDINGS / "life.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def is_covered(argv, output):
    """The stand-in has no vnodes, shared hosts or resources of a site's own, and prints no tables."""
    beyond = re.search(r"fat1|n05|ngpus|--version|-Q|Account_Name|R22\.|R42.alpha$", " ".join(argv) + (output if argv[0] == "pbs_rstat" else ""))
    return not beyond and (argv[0] != "pbs_rstat" or argv[1:2] == ["-f"]) and argv[:2] not in (["pbsnodes", "-v"], ["qstat", "-B"])


def essence(argv, stdout):
    if argv[0] == "pbs_rstat":
        return {queue: [row.get(key) for key in ATTRIBUTES] for queue, row in parse_reservations(stdout).items()}
    if argv[0] == "qstat":
        return {key: (job["job_state"], job["queue"]) for key, job in json.loads(stdout).get("Jobs", {}).items()}
    return stdout


@pytest.mark.heavy
@pytest.mark.parametrize("name, least", [("create", 17), ("names", 20), ("errors", 2), ("life", 30)])
def test_it_answers_as_recorded(folder, name, least):
    is_ours = name == "life"
    server = pbs_rig.stand_in(folder, "pbs", [f"{'p1' * is_ours}n0{node}" for node in range(1, 7)], "root" if is_ours else "resv")
    lines = [line for line in map(json.loads, (RECORDINGS / f"{name}.jsonl").read_text().splitlines()) if is_covered(line["argv"], line["stdout"])]
    assert len(lines) >= least
    for line in lines:
        argv = line["argv"]
        if made := argv[0] in ("pbs_rsub", "qsub") and re.match(r"[RMS]?(\d+)", line["stdout"]):
            server.edit(lambda state: state.update(next=int(made[1])))
        result = server.call(*argv, **line["env"], PBS_STANDIN_NOW=str(line["now"]))
        assert (result.returncode, result.stderr.split("\n")[0]) == (line["exit"], line["stderr"].split("\n")[0]), argv
        assert essence(argv, result.stdout) == essence(argv, line["stdout"]), argv
