import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import page_rig
import pbs_rig
import rig
import site_rig

SITE_RIGS = 2


@pytest.fixture
def folder():
    """One that other users can enter too, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(prefix="resv-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def make_site(folder):
    sites = []

    def make(*arguments, **options):
        sites.append(rig.Site(folder / f"site{len(sites)}", *arguments, **options))
        return sites[-1]
    yield make
    for made in sites:
        for peer in made:
            print(f"--- {peer.name}\n{peer.log()[-3000:]}")
        made.close()


@pytest.fixture
def site(make_site):
    """Three running peers with 8 built-in nodes each."""
    return make_site().start()


@pytest.fixture(scope="session")
def clusters():
    path = Path(tempfile.mkdtemp(prefix="resv-slurm-"))
    path.chmod(0o755)
    made = rig.Slurm(path)
    yield made
    made.rig("down")
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def slurm(clusters):
    """Three real Slurm clusters of 8 nodes, with no jobs and no reservations."""
    clusters.clear()
    return clusters


@pytest.fixture
def slurm_site(slurm, make_site):
    return make_site(slurm=slurm).start()


@pytest.fixture(scope="session")
def production_hosts():
    if os.geteuid() != 0:
        pytest.skip("only root can start the site's hosts")
    made = site_rig.Production()
    yield made
    made.down()


@pytest.fixture
def production(production_hosts):
    """The site of scripts/site-rig, idle, with a new resv on its three head nodes. See site_rig.py."""
    production_hosts.reset()
    yield production_hosts
    production_hosts.finish()


@pytest.fixture
def pbs(folder):
    """Two PBS servers of 4 nodes, with no jobs and no reservations: those of RESV_TEST_PBS_CONF, or stand-ins."""
    with pbs_rig.servers(folder) as servers:
        yield servers


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with page_rig.open_browser(tmp_path_factory.mktemp("browser")) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Chromium with no cookies, in UTC. The test fails if a script of the page has failed. See page_rig.py."""
    made = page_rig.Page(browser)
    yield made
    made.finish()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The long tests go early and apart, so that no worker is left with several at the end.
    A production site is slow to start, so its tests go first of all, and with --dist loadgroup to a few workers only."""
    on_site = [item for item in items if "production" in item.fixturenames]
    for rank, item in enumerate(on_site):
        item.add_marker(pytest.mark.xdist_group(f"site{rank % SITE_RIGS}"))
    items[:] = [item for item in items if item not in on_site]
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(f"browser-{item.module.__name__}"))
    heavy = [item for item in items if item.get_closest_marker("heavy")]
    items[:] = [item for item in items if item not in heavy]
    for rank, item in enumerate(heavy):
        items.insert(rank * 5, item)
    items[:0] = on_site


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"PBS: {'real servers' if pbs_rig.REAL else 'the stand-in; RESV_TEST_PBS_CONF names no real servers'}")


def build_preload(name, tmp_path_factory):
    library = tmp_path_factory.mktemp(name) / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, rig.ROOT / f"tests/e2e/{name}.c"], check=True)
    return library


@pytest.fixture(scope="session")
def tripwire(tmp_path_factory):
    return build_preload("tripwire", tmp_path_factory)


@pytest.fixture(scope="session")
def host_of(tmp_path_factory):
    """Gives a peer that has not started yet a rig.Host."""
    library = build_preload("faulty_host", tmp_path_factory)
    return lambda peer: rig.Host(peer, library)


@pytest.fixture
def as_nobody(folder):
    """Options for running a command as an ordinary user."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    return {"user": "nobody", "program": shutil.copy(rig.BIN / "resv", folder)}


@pytest.fixture
def as_games(as_nobody):
    return {**as_nobody, "user": "games"}
