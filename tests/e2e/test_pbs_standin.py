"""The stand-in for PBS's commands, against recordings of OpenPBS 23.06.06.

With real servers, RESV_RECORD_PBS=1 writes life.jsonl, jobs.jsonl and the folder poll anew.
"""

import json
import os
import re
import time

import pytest

import pbs_rig
from pbs_rig import DELIMITER, QUIET, parse_reservations, stamp
from rig import ROOT, until

RECORDINGS = ROOT / "tests/fixtures/pbs"
ATTRIBUTES = ["Reserve_Name", "Reserve_Owner", "reserve_state", "reserve_substate", "reserve_start", "reserve_end", "queue", "Resource_List.select",
              "Authorized_Users", "Account_Name"]
FIELDS = {"qstat": ("Job Id", "job_state", "queue", "Account_Name", "Resource_List.place", "Resource_List.ncpus", "Resource_List.nodect"),
          "pbsnodes": ("Name", "comment", "resources_available.host", "resources_available.ncpus")}
AS_ROWS = ["-F", "dsv", "-D", DELIMITER]
records = pytest.mark.skipif(not (pbs_rig.REAL and os.environ.get("RESV_RECORD_PBS")), reason="it only records")


def recorder(server, lines):
    def record(*argv, pause=0, **env):
        time.sleep(pause)
        now, result = int(time.time()), server.call(*argv, **env)
        result.stdout = re.sub(r"PBS_O_(PATH|HOME|SHELL|LANG)=[^,]*,", "", result.stdout)
        if argv[0] == "qstat" and "json" in argv:
            jobs = json.loads(result.stdout).get("Jobs", {})
            result.stdout = json.dumps({"Jobs": {key: {field: job[field] for field in ("job_state", "queue")} for key, job in jobs.items()}})
        lines.append({"argv": argv, "env": {"TZ": "UTC", **env}, "exit": result.returncode, "stdout": result.stdout, "stderr": result.stderr, "now": now})
        return result.stdout.strip().split(".")[0]
    return record


@records
def test_record_jobs(pbs):
    server, lines = pbs[1], []
    one, two, three, fat = server.hosts
    record, now, later = recorder(server, lines), int(time.time()), 1925000000

    def book(select, start, *more):
        return record("pbs_rsub", "-R", stamp(start), "-E", stamp(start + 900), "-l", f"select={select}", "-l", "place=exclhost", *more, "-I", "-15")

    def qsub(*arguments):
        return record("qsub", *QUIET, "-l", "walltime=600", *arguments, "--", "/bin/sleep", "500")
    record("qmgr", "-c", "set server default_chunk.mem=2gb")
    server.undoing.append("unset server default_chunk.mem")
    capped = book(f"1:host={one}:ncpus=4", now + 4, "-N", "R1.a")
    whole = book(f"1:host={two}:ncpus=4:mem=16777216kb+1:host={fat}:ncpus=4:mem=16777216kb", now + 4, "-N", "R2.a", "-W", "Account_Name=resv:here")
    book(f"1:host={one}:ncpus=4:mem=17gb", later)
    book(f"1:host={one}:ncpus=4", later, "-N", "R2.a", "-W", "Account_Name=resv:there")
    book(f"1:host={two}:ncpus=4", later, "-l", f'software="{pbs_rig.forgery("root", "R2.a", three, later, later + 60)}"')
    qsub("-q", capped, "-l", "select=1:mem=8gb")
    array = qsub("-q", capped, "-J", "1-9")
    exclusive = qsub("-q", whole, "-l", f"select=1:host={fat}:mem=8gb", "-l", "place=excl", "-A", "lab")
    odd = qsub("-h", "-q", whole, "-l", "select=2", "-l", "place=scatter", "-A", "a\\b\nc|\u02bbJob Id: 7.pbshead",
               "-v", "X=.5,Y=\u2014\x1c,Z=\udcff\udccaJob Id: 8")
    waiting = qsub("-h", "-q", whole, "-J", "1-3")
    plain = qsub("-l", f"select=1:host={three}")
    record("pbsnodes", "-o", "-C", "\u201cfan\u201d .5", server.moms[three], pause=6)
    first, elements = len(lines), record("qselect", "-T", "-s", "RESU")
    for argv in (["qstat", "-w"], ["qstat", "-f", "-E", *AS_ROWS, array, exclusive, odd, waiting, plain, elements, "99999"], ["qstat", "-B", "-f", *AS_ROWS],
                 ["pbsnodes", "-av", *AS_ROWS], ["pbs_rstat", "-f"]):
        record(*argv)
    record("pbs_rstat", "-f", TZ="UTC-1")
    (RECORDINGS / "poll").mkdir(exist_ok=True)
    for name, line in zip(["running", "lines", "jobs", "server", "nodes", "reservations", "shifted"], lines[first:], strict=True):
        (RECORDINGS / "poll" / name).write_bytes(os.fsencode(line["stdout"]))
    for argv in (["qstat", "-f", "-E", *AS_ROWS, "99999"], ["pbs_ralter", "-E", stamp(now + 1200), "-I", "15", whole],
                 ["pbs_ralter", "-E", stamp(now + 800), "-I", "15", whole], ["pbs_ralter", "-W", "force", "-E", stamp(now + 800), "-I", "15", whole],
                 ["qmove", "workq", array, waiting], ["qstat", "-w"]):
        record(*argv)
    works = record("pbs_rsub", "-N", "M1.a", "-R", stamp(int(time.time()) + 2), "-E", stamp(now + 900), "--hosts", three)
    record("pbs_ralter", "-E", stamp(now + 1200), "-I", "15", works, pause=3)
    record("pbs_ralter", "-W", "force", "-E", stamp(now + 1200), "-I", "15", works)
    record("pbs_rstat", "-f", works)
    (RECORDINGS / "jobs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@records
def test_record(pbs):
    server, lines = pbs[0], []
    one, two, three, four = server.hosts
    record = recorder(server, lines)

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
    """In the stand-in a reservation has whole hosts, unless it says place=shared. Of PBS's tables it prints only that of jobs."""
    beyond = re.search(r"fat1|n05|ngpus|--version|-Q|stamp-|R22\.|R42.alpha$", " ".join(argv) + (output if argv[0] == "pbs_rstat" else ""))
    return not beyond and (argv[0] != "pbs_rstat" or argv[1:2] == ["-f"]) and argv[:2] not in (["pbsnodes", "-v"], ["qstat", "-B"])


def essence(argv, stdout):
    if argv[0] == "pbs_rstat":
        return {queue: [row.get(key) for key in ATTRIBUTES] for queue, row in parse_reservations(stdout).items()}
    if DELIMITER in argv:
        fields = re.sub(f"\n(Job Id: [^\n]*{DELIMITER}Job_Name|Name=)", DELIMITER + r"\1", stdout).split(DELIMITER)
        return sorted(field for field in fields if re.split("[=:]", field)[0] in FIELDS[argv[0]])
    if argv == ["qstat", "-w"]:
        return [line[:47] + line[73:] for line in stdout.splitlines()]
    if argv[0] == "qselect":
        return sorted(stdout.split())
    if argv[0] == "qstat":
        return {key: (job["job_state"], job["queue"]) for key, job in json.loads(stdout).get("Jobs", {}).items()}
    return stdout


@pytest.mark.heavy
@pytest.mark.parametrize("name, least", [("create", 17), ("names", 20), ("errors", 2), ("life", 30), ("jobs", 28)])
def test_it_answers_as_recorded(folder, name, least):
    prefix = {"life": "p1", "jobs": "p2"}.get(name, "")
    hosts = [f"{prefix}n0{node}" for node in range(1, 5 if prefix else 7)]
    server = pbs_rig.stand_in(folder, "pbs", hosts, "root" if prefix else "resv", with_vnodes=["p2n04"])
    lines = [line for line in map(json.loads, (RECORDINGS / f"{name}.jsonl").read_text().splitlines()) if is_covered(line["argv"], line["stdout"])]
    assert len(lines) >= least
    for line in lines:
        argv = line["argv"]
        if made := argv[0] in ("pbs_rsub", "qsub") and re.match(r"[RMS]?(\d+)", line["stdout"]):
            server.edit(lambda state: state.update(next=int(made[1])))
        result = server.call(*argv, **line["env"], PBS_STANDIN_NOW=str(line["now"]))
        assert (result.returncode, result.stderr.split("\n")[0]) == (line["exit"], line["stderr"].split("\n")[0]), argv
        assert essence(argv, result.stdout) == essence(argv, line["stdout"]), argv
