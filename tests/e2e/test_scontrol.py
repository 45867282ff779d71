"""resv scontrol against Slurm's own. Two clusters are alike: one gets each line through scontrol, the other through resv."""

import collections
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import rig
from rig import BIN, run, until

WORDS = {"WHEN": "StartTime=2031-03-03T08:00 Duration=120", "NEW": "create ReservationName=x Users=root"}
LAYOUT = """NodeName=alpha[001-004] {address} Port=[{ports[0]}-{ports[3]}] {hardware} Features=ib
NodeName=alpha[005-006] {address} Port=[{ports[4]}-{ports[5]}] {hardware} Features=ib,a100
PartitionName=main Nodes=alpha[001-004] Default=YES
PartitionName=debug Nodes=alpha[003-004]
PartitionName=gpu Nodes=alpha[005-006]
Licenses=ansys:10
BurstBufferType=burst_buffer/lua
"""
BURST_BUFFER = """for name in
    ("job_process job_teardown setup data_in test_data_in real_size paths pre_run post_run data_out test_data_out get_status"):gmatch("%S+") do
    _G["slurm_bb_" .. name] = function() return slurm.SUCCESS end
end
function slurm_bb_pools() return slurm.SUCCESS, '{"pools": [{"id": "fast", "quantity": 500, "granularity": 1000000000}]}' end
"""
# A record does not keep these: they say how the nodes were chosen, or are how resv always acts.
UNKEPT_FLAGS = {"IGNORE_JOBS", "OVERLAP", "STATIC", "REPLACE_DOWN", "PART_NODES"}
NATIVE_KEYS = ["StartTime", "EndTime", "Nodes", "CoreCnt", "Users", "Groups", "Accounts", "Licenses", "BurstBuffer"]
AGREEMENTS = ("same", "newer", "older")


def words_of(line):
    return shlex.split(re.sub(r"\b(WHEN|NEW)\b", lambda found: WORDS[found[0]], line))


def start_cluster(folder):
    """Six nodes in three queues, with two threads to a core so that cores and CPUs differ."""
    slurm = rig.Slurm(folder, 1, 6)
    text = slurm.conf("alpha").read_text()
    address, first = re.search(r"(NodeAddr=\S+) Port=\[(\d+)", text).groups()
    layout = LAYOUT.format(address=address, ports=range(int(first), int(first) + 6), hardware="CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000")
    slurm.conf("alpha").write_text(re.sub(r"(?m)^(NodeName|PartitionName)=.*\n", "", text) + layout)
    slurm.conf("alpha").with_name("burst_buffer.lua").write_text(BURST_BUFFER)
    slurm.restart("alpha")
    slurm.clear()
    return slurm


@pytest.fixture(scope="module")
def two_clusters():
    path = Path(tempfile.mkdtemp(prefix="resv-twins-"))
    path.chmod(0o755)
    try:
        yield [start_cluster(path / name) for name in ("theirs", "ours")]
    finally:
        for folder in path.iterdir():
            rig.Slurm(folder, start=False).rig("down")
        shutil.rmtree(path, ignore_errors=True)


class Twins:
    def __init__(self, theirs, ours, peer, folder):
        self.theirs, self.ours, self.peer, self.folder = theirs, ours, peer, folder
        self.zone = f"Etc/GMT{time.gmtime().tm_hour - 13:+}"
        self.version = tuple(map(int, re.findall(r"\d+", theirs.run("alpha", "scontrol", "--version"))[:2]))
        (folder / "scontrol").symlink_to(BIN / "resv")

    def env(self, slurm, **more):
        return {"SLURM_CONF": str(slurm.conf("alpha")), "TZ": self.zone, **more}

    def real(self, *words, on=None, **env):
        return run(*words, program="scontrol", env=self.env(on or self.theirs, **env))

    def resv(self, *words, **env):
        return self.peer.run("scontrol", *words, env=self.env(self.ours, **env))

    def shell(self, script, linked, **env):
        """On the twin, or with a link named scontrol first in PATH."""
        link = {"PATH": f"{self.folder}:{os.environ['PATH']}", "RESV_CONFIG": str(self.peer.config)} if linked else {}
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False,
                              env={**os.environ, **self.env(self.ours if linked else self.theirs, **link, **env)})
        return done.returncode, done.stdout

    def both(self, line):
        for result in (self.real(*words_of(line)), self.resv(*words_of(line))):
            assert result.returncode == 0, result.stderr

    def clear(self):
        for name in self.theirs.reservations("alpha"):
            self.real("delete", "res", name)
        for reservation in self.peer("list"):
            self.peer("delete", reservation["id"])
        until(lambda: not self.ours.reservations("alpha"), "the natives to go")


@pytest.fixture
def twins(two_clusters, make_site, folder):
    for slurm in two_clusters:
        slurm.run("alpha", "scontrol", "delete", "res=two words", check=False)
        slurm.clear()
    site = make_site(["alpha"], slurm=two_clusters[1], horizon="25h")
    site.alpha.configure(scheduler={**site.alpha.settings()["scheduler"], "poll": "5s"})
    return Twins(*two_clusters, site.start().alpha, folder)


def stories():
    found = []
    for line in Path(__file__).with_name("scontrol_lines.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            if not line.startswith(" "):
                found.append([])
            found[-1].append(line.split(maxsplit=1))
    return found


def read_sheets(text):
    """{name: fields} from show reservation. The key "layout" has the text without its values."""
    sheets = {}
    for block in filter(None, text.removeprefix("No reservations in the system\n").split("\n\n")):
        fields = dict(re.findall(r"(\w+)=((?<=Comment=).*|\S*)", block), layout=re.sub(r"=((?<=Comment=).*|\S*)", "=", block))
        for key in ("Users", "Groups", "Accounts", "Flags"):
            fields[key] = set(fields[key].split(",")) - {""}
        sheets[fields.pop("ReservationName")] = fields
    return sheets


def steady(sheets):
    """Without what changes by itself: a floating window, and the cores that Slurm 22.05 lists only now and then."""
    def passing(fields):
        return {"layout", "NodeName", "CoreIDs"} | ({"StartTime", "EndTime"} if "TIME_FLOAT" in fields["Flags"] else set())
    return {name: {key: fields[key] for key in fields.keys() - passing(fields)} for name, fields in sheets.items()}


class Story:
    """Gives both the same lines, and after each compares what they show, and what the two clusters have."""

    def __init__(self, twins, tally):
        self.twins, self.tally = twins, tally
        self.began, self.done, self.names, self.natives = time.time(), "", {}, {}

    def has_said(self, pattern):
        return re.search(pattern, self.done, re.I)

    def read_natives(self):
        return read_sheets(self.twins.real("show", "res", on=self.twins.ours, SLURM_TIME_FORMAT="%s").stdout)

    def compare(self, theirs, ours, keys):
        slack = time.time() - self.began + 1 if self.has_said("now") else 0
        chose_nodes = self.has_said("update.*node|MAINT.*NodeCnt|NodeCnt.*MAINT|Nodes=ALL$")
        for key in keys:
            if key in ("StartTime", "EndTime"):
                assert abs(int(theirs[key]) - int(ours[key])) <= slack, key
            elif key == "Flags":
                vague = UNKEPT_FLAGS | ({"SPEC_NODES", "ALL_NODES"} if chose_nodes else set())
                assert theirs[key] - vague == ours[key] - vague, key
            elif key == "PartitionName":
                # resv names the queue that the nodes are in, so that a plain sbatch finds them. Maintenance needs none.
                assert theirs[key] in ("(null)", ours[key]) or self.has_said("update.*nodes|MAINT.*update.*NodeCnt"), key
            elif key != "Duration" or not slack:
                assert theirs[key] == ours[key], key

    def check_reservations(self):
        texts = [show("show", "res", SLURM_TIME_FORMAT="%s").stdout for show in (self.twins.real, self.twins.resv)]
        if self.twins.version < (23, 11):  # It says only now and then which cores it has reserved.
            texts = [re.sub(r"\n +NodeName=\S+ CoreIDs=\S+", "", text) for text in texts]
        wanted, shown = map(read_sheets, texts)
        wanted, self.natives = {self.names.get(name, name): fields for name, fields in wanted.items()}, self.read_natives()
        assert set(wanted) == set(shown)
        assert set(wanted) == set(self.natives) or self.has_said("hourly|daily|week")
        for name, fields in wanted.items():
            is_maintenance = "MAINT" in fields["Flags"]
            self.compare(fields, shown[name], fields)
            self.compare(fields, self.natives[name], NATIVE_KEYS + ["PartitionName"] * (not is_maintenance))
            assert is_maintenance == ("MAINT" in self.natives[name]["Flags"])

    def agree(self, line, theirs):
        ours = self.twins.resv(*words_of(line))
        assert (theirs.returncode, ours.returncode) == (0, 0), theirs.stderr + ours.stderr
        # Each numbers those without a name in its own way.
        if made := re.fullmatch(r"Reservation created: (root_\d+)\n", theirs.stdout):
            self.names[made[1]] = ours.stdout.split()[-1]
        assert re.sub(r"root_\d+", lambda name: self.names[name[0]], theirs.stdout) == ours.stdout
        self.done += f" {line}"
        self.check_reservations()

    def refuse(self, line, word=""):
        ours = self.twins.resv(*words_of(line))
        assert ours.returncode in (1, 2) and not ours.stdout and word in ours.stderr, ours.stdout + ours.stderr
        assert steady(self.read_natives()) == steady(self.natives)

    def tell(self, lines):
        is_old = self.twins.version < (23, 11)
        for verdict, line in lines:
            print(verdict, line)
            verdict, _, word = verdict.replace("short", "refused:node" if is_old else "fails").partition(":")
            if verdict == "older" and not is_old:
                return
            theirs = None if verdict == "refused" else self.twins.real(*words_of(line))
            if verdict == "newer" and theirs.returncode and is_old:
                return
            if verdict in AGREEMENTS:
                self.agree(line, theirs)
            else:
                assert not theirs or theirs.returncode == 1 or theirs.stderr
                self.refuse(line, word)
            self.tally["same" if verdict in AGREEMENTS else verdict] += 1


@pytest.mark.heavy
def test_each_line_gives_what_slurm_gives_or_is_refused_by_name(twins):
    tally, failures = collections.Counter(), []
    for story in stories():
        try:
            Story(twins, tally).tell(story)
        except (AssertionError, KeyError) as failure:
            failures.append(f"{story[0][1]}: {failure!r:.600}")
        if story[0][0] in AGREEMENTS:
            twins.clear()
    print(f"Slurm {twins.version}: {dict(tally)}")
    assert not failures, "\n".join(failures)


SCRIPTS = [
    "scontrol show reservation",
    "scontrol show res -o",
    "scontrol --oneliner show reservations | awk '/ReservationName=/ {print $1}' | sed 's/^ReservationName=//'",
    "scontrol show ReservationName=climate",
    "scontrol sho r course",
    "scontrol show res climate | grep -oP 'Nodes=\\K\\S+' | xargs scontrol show hostnames",
    "scontrol show res climate | awk 'NR == 2 {print $3}' | cut -d= -f2",
    "scontrol show res | grep -B1 MAINT | grep -o 'StartTime=[^ ]*' | cut -d= -f2",
    "scontrol show res -o | grep State=ACTIVE | tr ' ' '\\n' | grep -E '^(TRES|Licenses)='",
    "scontrol show res | grep -c ^ReservationName",
    "scontrol show res nosuch",
    "scontrol -Q show res nosuch",
    "scontrol show res climate >/dev/null && echo there",
    "SLURM_TIME_FORMAT=%s scontrol -o show res | cut -d' ' -f1-3",
    "SLURM_TIME_FORMAT=relative scontrol show res",
    "SLURM_TIME_FORMAT='%a %d %b, %H:%M %Z' scontrol show res",
    "SLURM_TIME_FORMAT=nonsense scontrol show res course",
    "TZ=Asia/Kolkata scontrol show res outage",
]


def test_scripts_read_the_same_from_both_with_reservations_made_by_hand_too(twins):
    for script in ("scontrol show res", "scontrol -Q show res"):
        assert twins.shell(script, linked=True) == twins.shell(script, linked=False)
    now = int(time.time())
    twins.both(f"create res=climate StartTime=uts{now} Duration=2-0 Users=daemon NodeCnt=2 Features=ib")
    twins.both("create res=course StartTime=tomorrowT08:00 Duration=90 Accounts=course NodeCnt=1 PartitionName=gpu Flags=WEEKLY,PURGE_COMP=30")
    for line in (f"create res=outage StartTime=uts{now + 4 * 86400} Duration=600 Users=root Flags=MAINT Nodes=ALL",
                 f"create 'res=two words' StartTime=uts{now} Duration=60 Users=-daemon Licenses=ansys:2 Flags=ANY_NODES,DAILY",
                 "create res=cores WHEN Users=root Nodes=alpha004 CoreCnt=1 MaxStartDelay=5 Flags=MAGNETIC"):
        for slurm in (twins.theirs, twins.ours):
            assert twins.real(*words_of(line), on=slurm).returncode == 0
    # Slurm 22.05 says which cores it has reserved only once it has saved its state.
    for slurm in (twins.theirs, twins.ours):
        until(lambda: b"cores" in (slurm.conf("alpha").parent / "state" / "resv_state").read_bytes(), "Slurm to save its state")
    last = twins.real("show", "res", "cores").stdout
    until(lambda: last in twins.resv("show", "res").stdout, "resv to see them")
    for script in SCRIPTS:
        assert twins.shell(script, linked=True) == twins.shell(script, linked=False), script

    ours = json.loads(twins.shell("scontrol --json show res", linked=True)[1])
    assert [(row["name"], row["node_count"], row["core_count"], row["start_time"]["number"]) for row in ours["reservations"]][0] == ("climate", 2, 4, now)
    if twins.version >= (24, 5):
        theirs = json.loads(twins.shell("scontrol --json show res", linked=False)[1])
        for row in ours["reservations"] + theirs["reservations"]:
            row["flags"] = set(row["flags"])
        assert ours["reservations"] == theirs["reservations"] and ours.keys() == theirs.keys()
    assert [row["name"] for row in twins.peer("scontrol", "show", "res")] == ["climate", "course"]

    assert re.search(r"^outage@alpha +outage +root +CO .* / 36000 / ", twins.peer.run("rstat").stdout, re.M)
    assert twins.peer.run("rstat", "-f").stdout.count("Resv ID: ") == 5

    assert "resv adopt outage@alpha" in twins.resv("update", "res=outage", "Duration=60").stderr
    assert twins.shell("scontrol update res=outage Duration=60 && scontrol delete res=cores", linked=True) == (0, "Reservation updated.\n")
    left = twins.ours.reservations("alpha")
    assert left["outage"]["Duration"] == "01:00:00" and "cores" not in left


def test_running_jobs_stand_in_the_way_as_they_do_in_slurm(twins):
    for slurm in (twins.theirs, twins.ours):
        slurm.await_job("alpha", slurm.sbatch("alpha", "-w", "alpha001", "-t", "60", "--wrap", "sleep 600"), "RUNNING")
    until(lambda: "busy" in twins.peer.run("nodes").stdout, "resv to see the job")
    soon = "NEW StartTime=now+10minutes Duration=60"
    Story(twins, collections.Counter()).tell([
        ("fails", f"{soon} Nodes=alpha001"), ("fails", f"{soon} Nodes=ALL Flags=MAINT"),
        ("same", f"{soon} Nodes=alpha001 Flags=IGNORE_JOBS"), ("same", "delete res=x"),
        ("same", f"{soon} NodeCnt=3 Flags=MAINT"), ("same", "delete res=x"),
        ("same", f"{soon} NodeCnt=4 Flags=MAINT,IGNORE_JOBS"), ("same", "delete res=x"),
        ("same", f"{soon} Nodes=ALL Flags=MAINT,IGNORE_JOBS")])


def test_a_stranger_cannot_take_the_name_of_an_adopted_native(make_site, slurm, as_nobody):
    peer = make_site(["alpha"], slurm=slurm, self_service={"max_nodes": 1}).start().alpha
    slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=course", "StartTime=now+1days", "Duration=60", "Nodes=alpha001", "Users=root")
    adopted = peer("adopt", "course", "--name", "physics")["id"]
    theirs = peer("create", "--hosts", "alpha002", "--start", "+1d", "--duration", "1h", "--name", "course", **{**as_nobody, "user": "games"})["id"]
    assert peer("scontrol", "delete", "res=course")["id"] == adopted
    assert [found["id"] for found in peer("list")] == [theirs]
