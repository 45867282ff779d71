"""PBS's and Slurm's words on the built-in scheduler. test_scontrol.py and test_rsub.py compare them with the originals."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pbs_rig
from rig import BIN, epoch, run, script, shards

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
    seen = {**booked, "nodes": booked["shards"][0]["nodes"], "share": booked["shards"][0].get("share"),
            "count": len(booked.get("occurrences", []))}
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
        ([*PBS, "-l", "select=2:ncpus=2,place=shared"], {"nodes": "n[1-2]", "share": {"cpus": 2}}),
        ([*PBS, "-l", "select=2:ncpus=2+1:ngpus=1"], {"nodes": "n[1-2],wide1", "share": None}),
        ([*PBS, "-l", "ncpus=64"], {"nodes": "wide1"}),
        ([*PBS, "-U", "+ana,bob", "-m", "abce", "-M", "ana@example.org"], {"users": ["ana", "bob"], "mail": ["ana@example.org"]}),
        ([*PBS, "-U", "+ana@*,-bob,s1@*", "-H", "*"], {"users": ["ana", "s1"]}),
        ([*PBS, "-l", "select=1:mem=8589934592:ncpus=4:mpiprocs=4+2:ncpus=4:mem=8589934592:ompthreads=2"], {"nodes": "n[1-3]"}),
        ([*PBS, "-l", "select=4:ib=false"], {"nodes": "n[1-4]"}),
        ([*PBS, "-l", "nodes=n2+n4"], {"nodes": "n[2,4]"}),
        ([*PBS, "-l", "nodes=2:ib"], {"nodes": "wide[1-2]"}),
        (["-R", "203103010800", "-D", "3:59:59.5"], {}),
        ([*PBS, "-G", "+lab", "-W", "delete_idle_time=10:00"], {"users": ["@lab"], "release_idle": "10m"}),
        ([*PBS, "-r", "FREQ=DAILY;COUNT=10"], {"kind": "standing", "count": 10, "tz": "Europe/Berlin", "start": START.replace("08", "07"),
                                               "end": END.replace("12", "11")}),
        ([*PBS, "--hosts", "n1", "n3"], {"kind": "maintenance", "nodes": "n[1,3]"}),
        ([*PBS, "--all"], {"kind": "maintenance", "node_count": 6}),
    ]:
        expect(peer, ["rsub", *words], fields, env={"PBS_TZID": "Europe/Berlin", "TZ": "Europe/Berlin" if "-r" in words else "UTC"})
    for words in (["-H", "login"], ["-u", "ana"], ["-g", "lab"], ["-q", "workq"], ["-W", "qmove=7"], ["-m", "b"], ["-U", "-ana"], ["-U", "ana@login"],
                  ["-U", "ana", "-G", "lab"], ["-l", "select=2,place=pack"], ["-l", "place=group=rack"], ["-l", "cput=1"],
                  ["-l", "select=2:vnode=a"], ["-l", "select=2:host=n1"], ["-l", "select=host=n1+host=n1"],
                  ["-U", "ana@*.example.org"], ["-U", "+"], ["-U", "*"], ["-U", "ana,-ana@login"], ["-G", "lab,-guests"]):
        refusal = peer.fails(2, "rsub", *PBS, *words)
        assert refusal["code"] == "unsupported" and refusal["message"].startswith(words[0]), words
    assert not peer("list")


def test_an_end_goes_to_tomorrow_with_its_start(peer):
    """It is between 15:00 and 17:00 in this zone."""
    offset = time.gmtime().tm_hour - 15
    today = (time.time() - offset * 3600) // 86400 * 86400 + offset * 3600
    for start, end, hours in [("0600", "1800", (30, 42)), ("0600.00", "0700", (30, 31)), ("2200", "0200", (22, 26)), ("2200", "1800", (22, 42)),
                              ("1800", "2200", (18, 22))]:
        booked = peer("rsub", "-R", start, "-E", end, env={"TZ": f"HERE{offset:+}"})
        assert (epoch(booked["start"]), epoch(booked["end"])) == tuple(today + hour * 3600 for hour in hours), (start, end)
        peer("rdel", booked["id"])


def test_a_user_who_books_for_others_is_admitted_too(peer, as_nobody):
    peer.configure(self_service={"max_nodes": 2})
    peer.reload()
    assert peer("rsub", *PBS, "-U", "ana", **as_nobody)["users"] == ["ana", "nobody"]
    assert peer.fails(2, "ralter", "-G", "lab", "R1.alpha", **as_nobody)["code"] == "unsupported"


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
        (["reservation", *SLURM, "NodeCnt=1,2", "Flags=OVERLAP"], {"nodes": "n[1-3]", "kind": "advance"}),
        (["reservation", *SLURM, "NodeCnt=2", "CoreCnt=4"], {"nodes": "n[1-2]", "share": {"cpus": 2}}),
        (["reservation", *SLURM, "TRES=node=2,cpu=8,gres/gpu=2"], {"nodes": "wide[1-2]", "share": {"cpus": 4, "gpus": 1}}),
        (["reservation", *SLURM, "Nodes=ALL", "Flags=maint,ignore_jobs"], {"kind": "maintenance", "node_count": 6}),
    ]:
        expect(peer, ["scontrol", "create", *words], fields)
    flags = "ANY_NODES FIRST_CORES LICENSE_ONLY NO_HOLD_JOBS_AFTER PART_NODES STATIC_ALLOC USER_DELETE"
    for word in ["BurstBuffer=fast:1G", "CoreCnt=2,4", "MaxStartDelay=5", "TRES=mem=4G", "Features=a|b",
                 *[f"Flags={flag}" for flag in flags.split()]]:
        refusal = peer.fails(2, "scontrol", "create", "reservation", *SLURM, "NodeCnt=1", word)
        assert refusal["code"] == "unsupported" and refusal["message"].startswith(word), word


def test_scontrol_on_several_clusters(site):
    def create(*words):
        return shards(site.alpha("scontrol", "create", "ReservationName=run", *SLURM, *words))

    def shown(*words):
        return re.findall(r" NodeCnt=(\d+)", site.gamma.run("scontrol", *words, "show", "res").stdout)
    assert set(create("NodeCnt=2", "-M", "beta")) == {"beta"}
    assert site.alpha.fails(1, "scontrol", "-Malpha", "delete", "res=run")["code"] == "not_found"
    assert site.alpha.fails(1, "scontrol", "--cluster=beta", "update", "res=run", "NodeCnt=9")["code"] == "does_not_fit"
    site.alpha("scontrol", "-M", "beta", "delete", "res=run")
    assert set(create("Nodes=ALL", "Flags=MAINT", "-M", "gamma")) == {"gamma"}
    site.alpha("scontrol", "delete", "res=run")
    for words in (["Nodes=ALL", "Flags=MAINT"], ["Nodes=ALL"], ["NodeCnt=24"]):
        assert len(create(*words)) == 3
        assert (shown(), shown("-M", "beta")) == (["24"], ["8"])
        assert site.alpha.fails(2, "scontrol", "-M", "beta", "delete", "res=run")["message"].startswith("-M beta")
        site.alpha("scontrol", "delete", "res=run")
    assert site.alpha.fails(1, "scontrol", "-M", "alpha,beta", "show", "res")["code"] == "unknown_partition"


def test_additions_at_the_same_time_are_all_kept(peer):
    peer("scontrol", "create", "ReservationName=run", *SLURM, "NodeCnt=1")
    names = [f"user{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: peer("scontrol", "update", "res=run", f"Users+={name}", "Duration+=1"), names))
    shown = peer("show", "run")
    assert (shown["users"], epoch(shown["end"])) == (["root", *names], epoch(END) + 8 * 60)


def test_scontrol_through_a_link(peer, folder):
    (folder / "real").mkdir()
    script(folder / "real", "scontrol", 'echo "real $*"')
    (folder / "scontrol").symlink_to(BIN / "resv")

    def scontrol(*words, **env):
        return run(*words, program=folder / "scontrol", env={"RESV_CONFIG": str(peer.config),
                                                             "PATH": f"{folder}:{folder}/real:{os.environ['PATH']}", **env}).stdout
    assert scontrol("show", "res") == "No reservations in the system\n"
    assert scontrol("create", "ReservationName=run", *SLURM, "NodeCnt=1") == "Reservation created: run\n"
    assert "Duplicate" in peer.fails(1, "scontrol", "create", "ReservationName=run", *SLURM, "NodeCnt=1")["message"]
    assert scontrol("update", "ReservationName=run", "Duration+=60", "Users+=ana", "NodeCnt=2") == "Reservation updated.\n"
    shown = dict(word.split("=", 1) for word in scontrol("-o", "show", "reservation", "run").split())
    assert [shown[key] for key in ("EndTime", "Duration", "Users", "Nodes", "State")] == ["2031-03-01T13:00:00", "05:00:00", "ana,root", "n[1-2]", "INACTIVE"]
    assert scontrol("show", "node") == "real show node\n" and scontrol("update", "JobId=1", "ReservationName=x").startswith("real")
    for words in ("show job res", "update job 1 reservation=x", "update JobName=a Reservation=x", "-M elsewhere show res", "reconfigure", "--yaml ping"):
        assert scontrol(*words.split()) == f"real {words}\n"
    assert scontrol("show", "res", RESV_PAST_LINKS="1") == "real show res\n"
    assert scontrol("delete", "reservation", "run") == "" and not peer("list")


def test_scontrol_shows_and_extends_maintenance_while_a_peer_is_down(site):
    site.alpha("scontrol", "create", "ReservationName=work", *SLURM, "Nodes=ALL", "Flags=MAINT")
    site.beta.kill()
    assert site.alpha.run("scontrol", "update", "res=work", "Duration+=60").stdout == "Reservation updated.\n"
    shown = site.alpha.run("scontrol", "show", "res")
    assert "Duration=05:00:00" in shown.stdout and "NodeCnt=24" in shown.stdout and "no answer from beta" in shown.stderr
