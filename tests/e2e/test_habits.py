"""PBS's and Slurm's words. Where the real command can say the same, both must give the same reservation."""

import os
import re

import pytest

import pbs_rig
from rig import BIN, epoch, run, script

PBS = ["-R", "203103010800", "-E", "203103011200"]
SLURM = ["StartTime=2031-03-01T08:00", "Duration=240", "Users=root"]
START, END = "2031-03-01T08:00:00Z", "2031-03-01T12:00:00Z"


@pytest.fixture
def peer(make_site):
    nodes = [{"names": "n[1-4]", "cpus": 4, "memory": "8G", "queues": ["main"]}, {"names": "wide[1-2]", "cpus": 64, "memory": "1T", "gpus": 2,
                                                                                  "labels": {"ib": "True"}}]
    return make_site(["alpha"], scheduler={"type": "builtin", "nodes": nodes}, sendmail=["true"]).start().alpha


def expect(peer, words, fields, **options):
    booked = peer(*words, **options)
    seen = {**booked, "nodes": booked["shards"][0]["nodes"], "count": len(booked.get("occurrences", []))}
    fields = {"start": START, "end": END, **fields}
    assert {key: seen.get(key) for key in fields} == fields, words
    peer("delete", booked["id"])


def test_the_forms_of_pbs_rsub(peer):
    for words, fields in [
        (PBS, {"node_count": 1, "kind": "advance"}),
        (["-R3103010800.00", "-D", "04:00:00", "-I", "30", "-m", "n", "-N", "run"], {"name": "run"}),
        (["-E", "203103011200", "-D", "14400"], {}),
        (["-R", "203103010800", "-l", "walltime=240:00,select=3:ncpus=4", "-l", "place=scatter:exclhost"], {"nodes": "n[1-3]"}),
        ([*PBS, "-l", "select=1:ncpus=8:mem=100gb:ngpus=1+1:ncpus=8:mem=100gb:ngpus=1"], {"nodes": "wide[1-2]"}),
        ([*PBS, "-l", "select=2:ib=true", "-q", "@alpha"], {"nodes": "wide[1-2]"}),
        ([*PBS, "-l", "select=1:host=n2+host=n4"], {"nodes": "n[2,4]"}),
        ([*PBS, "-l", "nodes=2:ppn=64"], {"nodes": "wide[1-2]"}),
        ([*PBS, "-l", "ncpus=64"], {"nodes": "wide1"}),
        ([*PBS, "-U", "+ana,bob", "-m", "abce", "-M", "ana@example.org"], {"users": ["ana", "bob"], "mail": ["ana@example.org"]}),
        ([*PBS, "-G", "lab", "-W", "delete_idle_time=10:00"], {"users": ["@lab"], "release_idle": "10m"}),
        ([*PBS, "-r", "FREQ=DAILY;COUNT=10"], {"kind": "standing", "count": 10, "tz": "Europe/Berlin", "start": START.replace("08", "07"),
                                               "end": END.replace("12", "11")}),
        ([*PBS, "--hosts", "n1", "n3"], {"kind": "maintenance", "nodes": "n[1,3]"}),
        ([*PBS, "--all"], {"kind": "maintenance", "node_count": 6}),
    ]:
        expect(peer, ["rsub", *words], fields, env={"PBS_TZID": "Europe/Berlin", "TZ": "Europe/Berlin" if "-r" in words else "UTC"})
    for words in (["-H", "login"], ["-u", "ana"], ["-g", "lab"], ["-q", "workq"], ["-W", "qmove=7"], ["-m", "b"], ["-U", "-ana"], ["-U", "ana@login"],
                  ["-U", "ana", "-G", "lab"], ["-l", "place=shared"], ["-l", "select=2,place=pack"], ["-l", "place=group=rack"], ["-l", "matlab=1"],
                  ["-l", "select=1:ncpus=2+1:ncpus=4"], ["-l", "select=2:mpiprocs=4"], ["-l", "select=2:host=n1"]):
        refusal = peer.fails(2, "rsub", *PBS, *words)
        assert refusal["code"] == "unsupported" and refusal["message"].startswith(words[0]), words
    assert not peer("list")


def test_pbs_commands_through_links_print_what_scripts_parse(peer, folder):
    def link(name, *words):
        if not (folder / name).exists():
            (folder / name).symlink_to(BIN / "resv")
        result = run(*words, program=folder / name, env={"RESV_CONFIG": str(peer.config)})
        assert result.returncode == 0, result.stderr
        return result.stdout
    assert link("pbs_rsub", *PBS, "-l", "select=2", "-N", "run") == "R1.alpha CONFIRMED\n"
    assert link("pbs_ralter", "-R", "203103010900", "-U", "ana", "R1.alpha") == "pbs_ralter: R1.alpha CONFIRMED\n"
    row = pbs_rig.parse_reservations(link("pbs_rstat", "-f"))["R1"]
    assert pbs_rig.window(row) == (epoch(START) + 3600, epoch(END)) and (row["reserve_state"], row["Authorized_Users"]) == ("RESV_CONFIRMED", "ana")
    link("pbs_ralter", "-D", "01:00:00", "-l", "select=3", "run")
    assert re.search(r"^R1.alpha +R1.alpha +ana +CO +Sat Mar 01 2031 0 / 3600 / ", link("pbs_rstat"), re.M) and link("pbs_rstat", "-B") == "Resv ID: R1.alpha\n"
    assert "-W force" in peer.fails(2, "ralter", "-Wforce", "-E", "203103011300", "run")["message"]
    assert link("pbs_rdel", "R1.alpha") == link("pbs_rstat") == ""


def test_the_forms_of_scontrol(peer):
    for words, fields in [
        (["reservation", *SLURM, "NodeCnt=3"], {"nodes": "n[1-3]", "users": ["root"]}),
        (["ReservationName=run", *SLURM, "Nodes=n[2-3]", "Flags=STATIC_ALLOC"], {"name": "run", "nodes": "n[2-3]"}),
        (["res", "start=03/01/31-08:00", "end=2031-03-01T12:00:00", "groups=lab", "accounts=a,b", "tres=node=2"], {"users": ["@lab"], "accounts": ["a", "b"]}),
        (["reservation", *SLURM, "NodeCnt=2", "Features=ib", "Flags=REPLACE_DOWN,PURGE_COMP=10"], {"nodes": "wide[1-2]", "release_idle": "10m"}),
        (["reservation", *SLURM, "NodeCnt=3", "PartitionName=main", "Flags=WEEKLY"], {"kind": "standing", "nodes": "n[1-3]"}),
        (["reservation", *SLURM, "Nodes=ALL", "Flags=maint,ignore_jobs"], {"kind": "maintenance", "node_count": 6}),
    ]:
        expect(peer, ["scontrol", "create", *words], fields)
    flags = "ANY_NODES FLEX FIRST_CORES IGNORE_JOBS LICENSE_ONLY MAGNETIC NO_HOLD_JOBS_AFTER OVERLAP PART_NODES REPLACE STATIC_ALLOC TIME_FLOAT"
    for word in ["BurstBuffer=1G", "CoreCnt=4", "Licenses=a:1", "MaxStartDelay=5", "TRES=cpu=4", "Features=a|b", "Users=-ana", "NodeCnt=1,2",
                 *[f"Flags={flag}" for flag in flags.split()]]:
        refusal = peer.fails(2, "scontrol", "create", "reservation", *SLURM, "NodeCnt=1", word)
        assert refusal["code"] == "unsupported" and refusal["message"].startswith(word), word


def test_times_and_lengths_mean_what_they_mean_to_slurm(slurm, peer):
    for start, length in [("2031-03-01", "90"), ("tomorrow", "1-2"), ("noon", "1-02:30"), ("teatime", "2:00:00"), ("23:59", "1-1:1:0"), ("4:30PM", "5:00"),
                          ("12/31/31", "UNLIMITED"), ("06/07/31-10:15", "1"), ("uts1930000000", "10"), ("060731", "60")]:
        words = ["create", "ReservationName=same", f"StartTime={start}", f"Duration={length}", "Users=root", "NodeCnt=1"]
        slurm.run("alpha", "env", "TZ=UTC", "scontrol", *words)
        theirs, ours = slurm.reservations("alpha")["same"], peer("scontrol", *words)
        assert (epoch(ours["start"]), epoch(ours["end"])) == (int(theirs["StartTime"]), int(theirs["EndTime"])), words
        slurm.run("alpha", "scontrol", "delete", "ReservationName=same")
        peer("scontrol", "delete", "ReservationName=same")


def test_scontrol_through_a_link(peer, folder):
    (folder / "real").mkdir()
    script(folder / "real", "scontrol", 'echo "real $*"')
    (folder / "scontrol").symlink_to(BIN / "resv")

    def scontrol(*words, **env):
        return run(*words, program=folder / "scontrol", env={"RESV_CONFIG": str(peer.config),
                                                             "PATH": f"{folder}:{folder}/real:{os.environ['PATH']}", **env}).stdout
    assert scontrol("show", "res") == "No reservations in the system\n"
    assert scontrol("create", "ReservationName=run", *SLURM, "NodeCnt=1") == "Reservation created: R1.alpha\n"
    assert "Duplicate" in peer.fails(1, "scontrol", "create", "ReservationName=run", *SLURM, "NodeCnt=1")["message"]
    assert scontrol("update", "ReservationName=run", "Duration+=60", "Users+=ana", "NodeCnt=2") == "Reservation updated.\n"
    shown = dict(word.split("=", 1) for word in scontrol("-o", "show", "reservation", "run").split())
    assert [shown[key] for key in ("EndTime", "Duration", "Users", "Nodes", "State")] == ["2031-03-01T13:00:00", "05:00:00", "ana,root", "n[1-2]", "INACTIVE"]
    assert scontrol("show", "node") == "real show node\n" and scontrol("update", "JobId=1", "ReservationName=x").startswith("real")
    assert scontrol("show", "res", RESV_PAST_LINKS="1") == "real show res\n"
    assert scontrol("delete", "reservation", "run") == "" and not peer("list")
