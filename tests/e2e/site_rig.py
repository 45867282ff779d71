"""The site of scripts/site-rig, with resv installed on it: the fixture `production`. That script's usage lists hosts, queues and users.

    booked = production.alpha("create", "--nodes", 2, "--duration", "1h", "--users", "ana")  # resv on head1, as ops
    production.beta.fails(1, "delete", booked["id"], user="bob")
    native = production.slurm.reservations("alpha")[booked["shards"][0]["native"]]
    job = production.slurm.sbatch("alpha", "--reservation", native["ReservationName"], "-t", 5, "--wrap", "true", user="ana")
    production.slurm.await_job("alpha", job, "COMPLETED")
    production.sh("head1", "root", "scontrol update NodeName=a03 State=DRAIN Reason=test")
    production.serve_clients(self_service={"max_nodes": 4})  # from now on, resv works on the host login
    production.login("create", "--nodes", 2, "--duration", "1h", user="ana")

Peers are those of rig.Peer, and `slurm` is a rig.Slurm. resvd runs as the user slurm, and the group hpc (ops) are its operators.
Each test gets a new resv, and Slurm as it was at first, but for its job ids. A test that changes the accounting database should
undo that, with `afterwards`: otherwise the next one has to wait for a new site.
"""

import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from rig import BIN, NAMES, PATIENCE, ROOT, until

SCRIPT = ROOT / "scripts" / "site-rig"
HEADS = dict(zip(NAMES, ("head1", "head2", "head3")))
HOSTS = ("db", *HEADS.values(), "cn1", "cn2", "cn3", "login")
COPY_PROGRAMS = ["install", BIN / "resv", BIN / "resvd", "/usr/bin"]
RESTORED = ("/etc/passwd", "/etc/group", "/etc/slurm/slurm.conf", "/etc/slurm/gres.conf")


def together(function, items):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, items))


def has_crashed(text):
    return any(sign in text for sign in ("Sanitizer", "runtime error:", "broken invariant"))


class Peer(rig.Peer):
    """resvd on a head node. Commands run there, as ops unless `user` names another."""

    def __init__(self, site, name):
        self.site, self.name, self.host = site, name, HEADS[name]
        self.folder = site.folder / name
        self.folder.mkdir(exist_ok=True)
        self.process = None

    @property
    def config(self):
        return self.site.path(self.host, "/etc/resv/resvd.json")

    def launch(self):
        """As its systemd unit does."""
        self.site.sh(self.host, "root", "install -d -o slurm /run/resv")
        with open(self.folder / "log", "a") as log:
            command = [SCRIPT, "on", self.site.folder, self.host, "slurm", "cd /; echo $$ >/run/resv/pid; exec resvd"]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def signal(self, name):
        self.site.sh(self.host, "root", f"kill -{name} $(</run/resv/pid)")

    def wait(self):
        status, self.process = self.process.wait(PATIENCE), None
        return status

    def kill(self):
        self.signal("KILL")
        self.wait()

    def stop(self):
        self.signal("TERM")
        assert self.wait() == 0, self.log()

    def reload(self):
        reloads = self.log().count("reloaded")
        self.signal("HUP")
        until(lambda: self.log().count("reloaded") > reloads, f"{self.name} to reload")

    def run(self, *arguments, user="ops", **options):
        return self.site.run(self.host, user, ["resv", *arguments], **options)


class Login(rig.Peer):
    """resv on the login node, which has no daemon. It takes a peer's calls for commands, as ops unless `user` names another."""

    def __init__(self, site):
        self.site, self.name, self.host = site, "login", "login"

    @property
    def config(self):
        return self.site.path(self.host, "/etc/resv/client.json")

    run = Peer.run


class Slurm(rig.Slurm):
    """The three clusters. Commands run on a cluster's head node, as root unless `user` names another."""

    def __init__(self, site):
        self.site, self.names = site, NAMES

    def conf(self, name):
        return self.site.path(HEADS[name], "/etc/slurm/slurm.conf")

    def run(self, name, *command, check=True, user="root"):
        result = self.site.run(HEADS[name], user, command, env={"SLURM_TIME_FORMAT": "%s"})
        assert result.returncode == 0 or not check, result.stdout + result.stderr
        return result.stdout

    def try_sbatch(self, name, *arguments, user):
        """Plain sbatch on the login node."""
        return self.site.run("login", user, ["sbatch", "-M", name, "--parsable", "-o", "/dev/null", *arguments])

    def sbatch(self, name, *arguments, user):
        """The id of a job that must be accepted."""
        result = self.try_sbatch(name, *arguments, user=user)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip().split(";")[0]

    def refuses(self, name, *arguments, user):
        """What sbatch says of a job that must be refused."""
        result = self.try_sbatch(name, *arguments, user=user)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def jobs(self, name):
        """{id: fields} of those that wait or run. An array's tasks come one by one."""
        fields = {"JobId": "%i", "JobState": "%T", "User": "%u", "Partition": "%P", "Reservation": "%v", "NodeList": "%N", "Reason": "%r"}
        lines = self.run(name, "squeue", "--local", "-h", "-a", "-r", "-o", "|".join(fields.values())).splitlines()
        return {line.split("|")[0]: dict(zip(fields, line.split("|"))) for line in lines}

    def stop(self, name, signal="TERM"):
        """Stops a cluster's slurmctld."""
        self.site.sh(HEADS[name], "root", f"pid=$(</run/slurm/slurmctld.pid); kill -{signal} $pid; while [[ -e /proc/$pid ]]; do sleep 0.05; done")

    def start(self, name):
        self.site.rig("start", HEADS[name])

    def restart(self, name):
        self.stop(name)
        self.start(name)

    def is_running(self, name):
        return self.site.run(HEADS[name], "root", "grep -qx slurmctld /proc/$(</run/slurm/slurmctld.pid)/comm").returncode == 0

    def layout(self, name):
        return self.run(name, "scontrol", "-a", "-o", "show", "partition") + self.run(name, "sinfo", "-a", "-h", "-N", "-o", "%N %f %b %G %w")

    def clear_cluster(self, name):
        def is_empty():
            jobs = set(self.run(name, "squeue", "--local", "-h", "-a", "-o", "%F").split())
            if jobs:
                self.run(name, "scancel", *jobs, check=False)
            return not jobs

        def is_idle():
            for reservation in self.reservations(name):
                self.run(name, "scontrol", "delete", f"ReservationName={reservation}", check=False)
            states = dict(line.split() for line in self.run(name, "sinfo", "-a", "-h", "-N", "-o", "%N %t").splitlines())
            if others := [node for node, state in states.items() if state != "idle"]:
                self.run(name, "scontrol", "update", f"NodeName={','.join(others)}", "State=RESUME", check=False)
            return not others and not self.reservations(name)
        until(is_empty, f"the jobs of {name} to end")
        until(is_idle, f"the nodes of {name} to be idle")


class Production(rig.Site):
    def __init__(self):
        self.folder, self.peers, self.slurm, self.undoings = None, {}, Slurm(self), []
        self.login = Login(self)

    def rig(self, action, *arguments):
        subprocess.run([SCRIPT, action, self.folder, *arguments], check=True, stdin=subprocess.DEVNULL)

    def run(self, host, user, command, env=None, text_in=""):
        """Runs a line of shell, or a list of words, in that user's home."""
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        exports = "".join(f"export {name}={shlex.quote(str(value))}; " for name, value in {"TZ": "UTC", **(env or {})}.items())
        result = subprocess.run([SCRIPT, "on", self.folder, host, user, exports + line], input=text_in, capture_output=True, text=True,
                                timeout=150, check=False)
        assert not has_crashed(result.stderr), result.stderr
        return result

    def sh(self, host, user, command, **options):
        """The output of a command that must succeed."""
        result = self.run(host, user, command, **options)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def path(self, host, path):
        """A file of a host that is up."""
        return Path(f"/proc/{int((self.folder / host / 'pid').read_text())}/root{path}")

    def home(self, user):
        """The same folder on every host."""
        return self.folder / "home" / user

    def afterwards(self, host, user, command):
        """Runs the command before the next test, when the hosts are up and the jobs gone. The last one given runs first."""
        self.undoings.append((host, user, command))

    def load(self):
        """Fills the queues with jobs of bob and ana."""
        self.rig("load")
        until(lambda: all("RUNNING" in self.slurm.run(name, "squeue", "-h", "-o", "%T") for name in NAMES), "the load to run")

    def halt(self, host):
        self.rig("halt", host)
        for peer in self:
            if peer.host == host and peer.process:
                peer.wait()

    def boot(self, host, slurm=True, resv=True):
        self.rig("boot", host)
        if slurm:
            self.rig("start", host)
        for peer in self:
            if peer.host == host and resv:
                peer.start()

    def up(self):
        self.folder = Path(tempfile.mkdtemp(prefix="resv-site-"))
        try:
            self.rig("up")
        except subprocess.CalledProcessError:
            self.down()
            raise
        self.files = {(host, file): self.path(host, file).read_text() for host in HOSTS for file in RESTORED}
        self.layouts = dict(zip(NAMES, together(self.slurm.layout, NAMES)))
        self.accounts = self.accounting()
        for host in (*HEADS.values(), "login"):
            self.sh(host, "root", COPY_PROGRAMS)

    def down(self):
        if self.folder:
            self.rig("down")
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder, self.peers, self.undoings = None, {}, []

    def accounting(self):
        return self.sh("db", "root", "sacctmgr -nP show association; sacctmgr -nP show user withcoord; sacctmgr -nP show federation")

    def restore_cluster(self, name, restart):
        if restart or not self.slurm.is_running(name) or self.slurm.layout(name) != self.layouts[name]:
            if self.slurm.is_running(name):
                self.slurm.stop(name)
            self.slurm.start(name)
        self.slurm.clear_cluster(name)
        assert self.slurm.layout(name) == self.layouts[name]

    def restore(self):
        halted = [host for host in HOSTS if not (self.folder / host / "pid").exists()]
        for host in halted:
            self.boot(host, resv=False)
        changed = [place for place, text in self.files.items() if self.path(*place).read_text() != text]
        for place in changed:
            self.path(*place).write_text(self.files[place])
        together(lambda name: self.restore_cluster(name, (HEADS[name], "/etc/slurm/slurm.conf") in changed), NAMES)
        while self.undoings:
            self.sh(*self.undoings.pop())
        assert self.accounting() == self.accounts, "the accounting database has changed"
        self.sh("login", "root", f"find {self.folder}/home -mindepth 2 -delete")

    def uninstall(self):
        """Removes resv's settings and state, and leaves the programs."""
        self.close()
        together(lambda host: self.sh(host, "root", "rm -rf ~/site /etc/resv /var/lib/resv /run/resv"), (*HEADS.values(), "login"))
        self.peers = {name: Peer(self, name) for name in NAMES}
        for peer in self:
            (peer.folder / "log").unlink(missing_ok=True)

    def install(self):
        peers = " ".join(f"--peer {name}={host}:7401" for name, host in HEADS.items())
        self.sh("head1", "root", f"resv init site {peers} --slurm /etc/slurm/slurm.conf")

        def deploy(peer):
            self.sh(peer.host, "root", f"resv deploy site/{peer.name} --run-as slurm")
            peer.configure(operators=["@hpc"], scheduler={**peer.settings()["scheduler"], "poll": "0.3s"})
            peer.start()
        together(deploy, self)
        self.settle()

    def serve_clients(self, **settings):
        """Has every peer serve login nodes, with these further settings, and gives the host login its client file."""
        def serve(peer):
            peer.configure(clients={"listen": f"{peer.host}:7402"}, **settings)
            peer.reload()
            peer.await_log("serving clients")
        together(serve, self)
        self.sh("login", "root", "install -D -m 644 /dev/stdin /etc/resv/client.json", text_in=self.sh("head1", "ops", "resv client-conf"))
        return self.login

    def reset(self):
        if self.folder:
            try:
                self.restore()
            except (AssertionError, OSError, subprocess.SubprocessError) as failure:
                print(f"Starting a new site, since the last one could not be restored: {failure}")
                self.down()
        if not self.folder:
            self.up()
        self.uninstall()
        self.install()

    def finish(self):
        """Stops the peers. They must exit cleanly, with no crash in their logs."""
        try:
            self.close()
            assert not any(has_crashed(peer.log()) for peer in self)
        finally:
            for peer in self:
                print(f"--- {peer.name}\n{peer.log()[-3000:]}")
            self.peers = {}
