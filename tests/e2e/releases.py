"""Sites where each peer runs either today's programs or the released ones, which scripts/build-release makes."""

import shutil

import rig

COMMIT = (rig.ROOT / "tests/fixtures/release").read_text().strip()
RELEASED_BIN = rig.ROOT / "build-release" / COMMIT / "bin"


class Peer(rig.Peer):
    user = None

    def use(self, daemon, client=None):
        """Each is "released" or "new". The command is of the daemon's release unless `client` says otherwise."""
        self.client = self.site.folder / (client or daemon) / "resv"
        self.wrapper = ["sh", "-c", f'exec "{RELEASED_BIN}/resvd" "$@"'] if daemon == "released" else []

    def run(self, *arguments, **options):
        return super().run(*arguments, **{"program": self.client, "user": self.user, **options})


def make(make_site, daemons, client=None, **settings):
    """A site of three peers with 8 nodes each, not yet started. The released `resv init` writes its files."""
    addresses = [f"127.0.0.1:{rig.PORTS.take()}" for _ in rig.NAMES]
    site = make_site(addresses=addresses)
    shutil.rmtree(site.folder)
    peers = [f"--peer={name}={address}" for name, address in zip(rig.NAMES, addresses)]
    result = rig.run("init", site.folder, "--nodes", 8, *peers, program=RELEASED_BIN / "resv")
    assert result.returncode == 0, result.stderr
    # Other users may not be able to enter the checkout.
    for release, programs in ("released", RELEASED_BIN), ("new", rig.BIN):
        (site.folder / release).mkdir()
        shutil.copy(programs / "resv", site.folder / release)
    for name, daemon in zip(rig.NAMES, daemons):
        peer = site.peers[name] = Peer(site, name)
        peer.use(daemon, client)
        peer.configure(**settings)
    return site
