"""What is installed, outside the checkout and not as root; and the docs' commands."""

import json
import os
import re
import shlex
import socket
import subprocess

import pytest

from api_rig import write_secret
from rig import BIN, PORTS, ROOT, run, until


def shell(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="it acts as another user")
def test_the_package_deploys_and_books_as_another_user(folder):
    folder.chmod(0o755)
    shell("cpack", "-B", folder / "package", cwd=BIN.parent)
    package, = (folder / "package").glob("resv_*.deb")
    shell("dpkg-deb", "-x", package, folder / "files")
    usr, daemons = folder / "files/usr", []
    assert "libzmq5" in shell("dpkg-deb", "-f", package, "Depends")
    assert "ExecStart=/usr/bin/resvd\n" in (usr / "lib/systemd/system/resvd.service").read_text()
    assert "resv timeline" in shell("zcat", usr / "share/man/man1/resv.1.gz") and "self_service" in shell("zcat", usr / "share/man/man5/resvd.json.5.gz")
    shell(usr / "bin/resv", "init", folder / "site", *[f"--peer={name}=127.0.0.1:{PORTS.take()}" for name in ("alpha", "beta")])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{folder}")
        systemd.settimeout(60)
        try:
            for name in "alpha", "beta":
                deploy = ["deploy", folder / "site" / name, "--run-as", "nobody", "--root", folder / name]
                shell(usr / "bin/resv", *deploy)
                assert "nothing was changed" in run(*deploy).stderr
                daemons.append(subprocess.Popen([usr / "bin/resvd", "--config", folder / name / "etc/resv/resvd.json"], user="nobody",
                                                env={"NOTIFY_SOCKET": f"@{folder}"}))
                assert systemd.recv(100).split() == [b"READY=1", b"STATUS="]
            env = {"RESV_CONFIG": str(folder / "alpha/etc/resv/resvd.json"), "PATH": f"{usr}/bin:/usr/bin"}
            until(lambda: "down" not in shell("resv", "status", env=env), "the peers to meet")
            assert json.loads(shell("resv", "maint", "--all", "--duration", "1h", "--json", env=env))["node_count"] == 32
            for words, expected in ("resv tim", "timeline"), ("resv maint --roll", "--rolling"), ("resv show M", "M1.alpha"):
                line = f"source {usr}/share/bash-completion/completions/resv; "
                line += f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _resv resv; echo ${{COMPREPLY[*]}}"
                assert shell("bash", "-c", line, env=env) == f"{expected}\n"
        finally:
            for daemon in daemons:
                daemon.terminate()
                daemon.wait()


def blocks(language):
    return [(page.name, block) for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
            for block in re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.S)]


def test_the_commands_in_the_docs_run(make_site, folder):
    """Each runs on a site that has what it names. Those that need a batch system or write outside must at least be understood."""
    site = make_site(nodes=16).start()
    site.gamma.configure(scheduler={"type": "builtin", "nodes": [{"names": "n[01-64]"}]})
    site.gamma.reload()
    (folder / "job.sh").write_text("#!/bin/sh\n")
    (folder / "coupled.sh").write_text("#!/bin/sh\n")
    (folder / "reservations.json").write_text(next(block for _, block in blocks("json") if '"reservations"' in block).replace("2027", "2038"))
    made, ran = {}, 0
    for page, block in blocks("sh|console"):
        for line in re.findall(r"^(?:\$ |sudo )?resv (.*)", block.replace("\\\n", ""), re.M):
            words = [made.get(word[0], word) if re.fullmatch(r"[SM]\d\.alpha", word) else word for word in shlex.split(line.replace("2027", "2038"),
                                                                                                                       comments=True)]
            words = words[:words.index(">")] if ">" in words else words
            words += ["--help"] * (words[0] in ("init", "deploy", "watch"))
            result = subprocess.run([BIN / "resv", "--config", site.alpha.config, *words], cwd=folder, capture_output=True, text=True, check=False)
            assert result.returncode in ((0, 1) if words[0] in ("submit", "run", "adopt", "doctor") else (0,)), f"{page}: {line}: {result.stderr}"
            if words[0] in ("create", "maint") and "--dry-run" not in words:
                booked = re.search(r"\b[RSM]\d+\.\w+", result.stdout)[0]
                made[booked[0]] = booked
            ran += 1
    assert ran > 25


def test_the_settings_in_the_docs_are_valid(make_site):
    peer = make_site(["alpha"]).alpha
    base, samples = peer.settings(), [json.loads(block) for _, block in blocks("json") if '"reservations"' not in block]
    assert len(samples) >= 5
    for name in "jwt.key", "proxy.secret":
        write_secret(peer.folder / name, b"x" * 32)
    for sample in samples:
        sample = {"scheduler": sample} if "type" in sample else sample
        sample.get("scheduler", {}).pop("conf", None)
        peer.config.write_text(json.dumps({**base, **sample}))
        result = run("--config", peer.config, "--check", program=BIN / "resvd")
        assert result.returncode == 0, result.stderr
