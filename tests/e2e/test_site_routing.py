"""Plain sbatch, salloc and srun with resv's cli_filter, and resv srun and salloc, as ordinary users on the login node."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from rig import BIN, NAMES, script, until

HELD = "--parsable -o /dev/null --hold -t 5 --wrap true"
WHERE = "echo $SLURM_CLUSTER_NAME $SLURM_JOB_RESERVATION"


def install_filter(site, folder):
    """The steps of docs/routing.md, on the login node."""
    subprocess.run(["cmake", "--install", BIN.parent, "--prefix", "/usr"], env={**os.environ, "DESTDIR": str(folder)}, capture_output=True, check=True)
    site.afterwards("login", "root", "rm -r /usr/share/resv /etc/slurm/cli_filter.lua")
    site.sh("login", "root", f"cp -r {folder}/usr/share/resv /usr/share; cp /usr/share/resv/cli_filter.lua /etc/slurm/; "
                             "echo CliFilterPlugins=lua >>/etc/slurm/slurm.conf")


def book(site, name, nodes, *flags, users="ana"):
    return site.alpha("create", "--name", name, "--nodes", nodes, "--duration", "1h", "--users", users, *flags)


def sbatch(site, options, user="ana", **more):
    """What Slurm says of the job, with what sbatch printed."""
    printed = site.sh("login", user, f"sbatch {HELD} {options}", **more).strip()
    job, _, cluster = printed.partition(";")
    return {**site.slurm.job(cluster or "alpha", job), "cluster": cluster or "alpha", "printed": printed}


def place(site, options, **more):
    job = sbatch(site, options, **more)
    return job["cluster"], job["Reservation"], job["Partition"]


def refusal(site, line, user="ana"):
    result = site.run("login", user, line)
    assert result.returncode != 0, result.stdout
    return result.stderr


def foreign(site, cluster, name, nodes, users="ana"):
    site.slurm.run(cluster, "scontrol", "create", "reservation", f"ReservationName={name}", f"Nodes={nodes}", f"Users={users}", "StartTime=now", "Duration=90")


def test_a_plain_sbatch_finds_the_shard_that_fits(production, folder):
    production.serve_clients()
    install_filter(production, folder)
    home = production.home("ana")
    climate = production.alpha("create", "--name", "climate", "--hosts", "a01,g01,b[01-02],c[01-04]", "--duration", "1h", "--users", "ana")["id"]
    on_gamma = ("gamma", "climate", "normal")

    script(home, "typed.sh", WHERE)
    script(home, "written.sh", f"#SBATCH --reservation=climate -N 3\n{WHERE}")
    for line in "--reservation=climate -N 3 typed.sh", "written.sh":
        assert re.fullmatch(r"Submitted batch job \d+ on cluster gamma\n", production.sh("login", "ana", f"rm -f out; sbatch -t 5 -o out {line}"))
        until(lambda: (home / "out").exists() and (home / "out").read_text() == "gamma climate\n", "the job to run on gamma")
    assert production.sh("login", "ana", f"srun --reservation=climate -t 5 -w c02 sh -c '{WHERE}'") == "gamma climate\n"
    # The step inside the allocation names a reservation too, and is left alone.
    assert production.sh("login", "ana", "salloc --reservation=climate -t 5 -N 3 srun --reservation=climate -N1 -w c01 printenv SLURMD_NODENAME") == "c01\n"

    assert place(production, f"--reservation={climate} -n 100 -a 1-3") == on_gamma
    assert place(production, "-p normal", env={"SBATCH_RESERVATION": "climate"}) == on_gamma
    for needs in "--gres=gpu:2", "--mem=100G", "-C a100":
        assert place(production, f"--reservation=climate {needs}") == ("alpha", "climate", "gpu")
    assert place(production, "--reservation=climate -M alpha,beta -N 2") == ("beta", "climate", "compute")
    assert sbatch(production, "--reservation=climate -w a01")["printed"].isdigit()
    assert place(production, "--reservation=climate -N1 : -N3") == on_gamma

    first = sbatch(production, "--reservation=climate -M beta")
    second = sbatch(production, f"--reservation=climate -d 'afterok:{first['printed']}'")
    assert second["cluster"] == "beta" and second["Dependency"] == f"afterok:{first['JobId']}(unfulfilled)"

    before = {name: production.slurm.jobs(name).keys() for name in NAMES}
    assert "a job of 5 nodes fits no shard" in refusal(production, f"sbatch {HELD} --reservation=climate -N 5")
    assert "beta, queue compute: the job can have 2 nodes" in refusal(production, f"sbatch {HELD} --reservation=climate -M beta -N 3")
    for name in "\"x'; touch pwned; '\"", "'$(touch pwned)'", "--help":
        assert "reservation is invalid" in refusal(production, f"sbatch {HELD} --reservation={name} -J \"'\\$(touch pwned)\" -C '`touch pwned`'") + \
            refusal(production, f"sbatch {HELD} --reservation={name}")
    assert not (home / "pwned").exists()
    assert all(production.slurm.jobs(name).keys() <= before[name] for name in NAMES)

    # The filter would prefer another shard, but resv submit has chosen.
    production.sh("login", "ana", "scancel --me -M gamma")
    sent = production.login("submit", "climate", "-M", "alpha", "--", *HELD.split(), user="ana")
    assert production.slurm.jobs("alpha")[sent["job"]]["Reservation"] == "climate"


def test_other_jobs_go_as_typed_and_do_not_wait_for_resv(production, folder):
    production.serve_clients(native_names="id")
    install_filter(production, folder)
    foreign(production, "alpha", "theirs", "a08")
    foreign(production, "alpha", "bobs", "a07", users="bob")
    theirs, bobs = book(production, "theirs", "gamma:1"), book(production, "bobs", "beta:1")
    series = book(production, "daily", "gamma:1", "--repeat", "FREQ=DAILY;COUNT=2")
    assert place(production, "--reservation=theirs")[:2] == ("alpha", "theirs")
    assert place(production, f"--reservation={theirs['id']}")[:2] == ("gamma", theirs["id"])
    assert place(production, "--reservation=bobs")[:2] == ("beta", bobs["id"])
    assert place(production, "--reservation=daily")[:2] == ("gamma", series["shards"][0]["native"])
    assert "it has some on gamma" in refusal(production, f"sbatch {HELD} --reservation=daily -M beta")

    def check_others():
        for options in "", "--reservation=theirs":
            began = time.monotonic()
            production.sh("login", "ana", f"sbatch {HELD} {options}")
            assert time.monotonic() - began < 3
    for peer in production:
        peer.signal("STOP")
    try:
        check_others()
    finally:
        for peer in production:
            peer.signal("CONT")
            # The rig's nsenter has stopped with its child.
            os.kill(int(Path(f"/proc/{peer.process.pid}/task/{peer.process.pid}/children").read_text()), signal.SIGCONT)
    for peer in production:
        peer.stop()
    check_others()
    assert "resv gave no answer about daily" in refusal(production, f"sbatch {HELD} --reservation=daily")
    assert place(production, f"--reservation={bobs['id']} -M beta")[:2] == ("beta", bobs["id"])
    production.sh("login", "root", "rm /usr/share/resv/resv_filter.lua")
    assert place(production, "--reservation=theirs")[:2] == ("alpha", "theirs")


def test_resv_srun_and_salloc_are_slurms_own_commands_in_the_right_shard(production):
    login = production.serve_clients()
    book(production, "climate", "alpha:1,gamma:3")

    def resv(line, **more):
        return production.run("login", "ana", f"resv {line}", **more)
    result = resv(f"srun climate -- -l --mpi none -k -t 5 -N2 sh -c '{WHERE}; exit 7' -N 9")
    assert result.returncode == 7 and "gamma climate" in result.stdout, result.stderr
    assert resv("srun climate -M alpha -- -t 5 sh -c 'cat; echo $SLURM_CLUSTER_NAME'", text_in="in\n").stdout == "in\nalpha\n"
    assert "/dev/pts/" in production.sh("login", "ana", "script -qec 'resv srun climate -- -t 5 -w c02 --pty tty' /dev/null")
    assert resv("salloc climate -M gamma", text_in="srun printenv SLURM_CLUSTER_NAME").stdout == "gamma\n"
    result = resv("salloc climate -- -t 5 -N 3 sh -c 'srun printenv SLURMD_NODENAME; echo $0 $1; resv srun climate -- true' : x")
    assert sorted(result.stdout.split()) == [":", "c01", "c02", "c03", "x"] and result.returncode == 2 and "plain srun" in result.stderr

    production.sh("login", "ana", "resv srun climate -- -t 5 -N2 sh -c 'touch began; exec sleep 300' & "
                                  "until [[ -e began ]]; do sleep 0.1; done; kill $!; ! wait $!")
    until(lambda: not production.slurm.jobs("gamma"), "the job to end with its srun")
    assert login.fails(1, "srun", "climate", "--", "-N", 4, "true", user="ana")["code"] == "no_shard_fits"
    assert "leave out salloc's -M" in login.fails(2, "salloc", "climate", "--", "-Mbeta", user="ana")["message"]


def test_in_a_federation_the_job_is_offered_to_its_shards_cluster_only(production, folder):
    production.serve_clients()
    install_filter(production, folder)
    production.afterwards("db", "root", "sacctmgr -iQ delete federation all3")
    production.sh("db", "root", "sacctmgr -iQ add federation all3 clusters=alpha,beta,gamma")
    for name in NAMES:
        until(lambda: production.slurm.run(name, "scontrol", "show", "federation").count("Sibling:") == 2, "the federation")
    book(production, "climate", "alpha:1,gamma:2")
    for options, cluster in ("-N 1", "alpha"), ("-N 2", "gamma"):
        job = sbatch(production, f"--reservation=climate {options}")
        assert (job["cluster"], job["FedViableSiblings"]) == (cluster, cluster)
