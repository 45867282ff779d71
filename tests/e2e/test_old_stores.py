"""A store that is an old copy, has a damaged meta page, or fails to write one."""

import mmap
import struct

import pytest

from rig import hosts_in, shards, until

WINDOW = ["--start", "2031-03-01", "--duration", "1d"]

# Where LMDB keeps them in a meta page.
FIELDS = {"root of the free pages": 80, "root": 128, "transaction": 144}


def roll_back_a_booking(site, copied):
    """Returns a booking that alpha's store has, and one that it lacks. Alpha is left stopped."""
    kept = site.alpha("create", "--nodes", "alpha:2", *WINDOW)
    if copied == "stopped":
        site.alpha.stop()
    snapshot = site.alpha.snapshot()
    site.start()
    forgotten = site.alpha("create", "--nodes", "alpha:12,beta:2", *WINDOW)
    site.settle()
    site.alpha.kill()
    site.alpha.put_back(snapshot)
    return kept, forgotten


@pytest.mark.parametrize("copied", ["running", "stopped"])
def test_a_peer_finds_that_its_store_is_old_before_it_books(make_site, copied):
    site = make_site(nodes=16).start()
    kept, forgotten = roll_back_a_booking(site, copied)
    site.alpha.start()
    assert site.alpha.fails(1, "create", "--nodes", "alpha:12", *WINDOW)["code"] == "does_not_fit"
    assert "this store is an old copy" in site.alpha.log()
    rest = site.alpha("create", "--nodes", "alpha:2", *WINDOW)
    assert rest["id"] not in (kept["id"], forgotten["id"]) and not hosts_in(rest) & (hosts_in(kept) | hosts_in(forgotten))
    site.settle()
    for peer in site:
        assert {row["id"]: (row["state"], shards(row)) for row in peer("list", "--complete")} == {
            row["id"]: ("confirmed", shards(row)) for row in (kept, forgotten, rest)}
    site.alpha("delete", forgotten["id"])
    site.alpha("create", "--nodes", "alpha:12,beta:16", *WINDOW)


@pytest.mark.parametrize("copied", ["running", "stopped"])
def test_what_an_old_store_books_alone_is_sorted_out_when_the_others_return(make_site, copied):
    site = make_site(nodes=16).start()
    kept, forgotten = roll_back_a_booking(site, copied)
    site.beta.stop()
    site.gamma.stop()
    site.alpha.start()
    alone = site.alpha("create", "--nodes", "alpha:2", *WINDOW)
    assert hosts_in(alone) & hosts_in(forgotten) and alone["id"] not in (kept["id"], forgotten["id"])
    site.start().alpha.await_log("this store is an old copy")

    def sorted_out():
        rows = site.beta("list")
        hosts = [host for row in rows for host in hosts_in(row)]
        return len(set(hosts)) == len(hosts) == 18 and {row["state"] for row in rows} == {"confirmed"} and rows
    assert {row["id"] for row in until(sorted_out, "the repair")} == {kept["id"], forgotten["id"], alone["id"]}
    assert site.alpha.fails(1, "create", "--nodes", "alpha:1", *WINDOW)["code"] == "does_not_fit"


def test_a_plain_restart_is_not_taken_for_an_old_store(site):
    for stop in site.alpha.kill, site.alpha.stop:
        site.alpha("create", "--nodes", "alpha:1,beta:1", *WINDOW)
        stop()
        site.start()
    assert not [peer.name for peer in site if "old copy" in peer.log() or "new store" in peer.log()]


@pytest.mark.parametrize("count", [20, 21])
def test_a_flipped_bit_in_a_meta_page_is_refused_or_harmless(make_site, count):
    """With both counts, each page is the newer one once."""
    peer = make_site(["alpha"], nodes=32).start().alpha
    booked = {peer("create", "--nodes", 1, *WINDOW)["id"] for _ in range(count)}
    peer.kill()
    snapshot, refused = peer.snapshot(), set()
    for page in 0, 1:
        for field, offset in FIELDS.items():
            for bit in 0, 1, 2, 3, 4, 5, 20, 63:
                damaged, at = bytearray(snapshot["data.mdb"]), page * mmap.PAGESIZE + offset
                struct.pack_into("Q", damaged, at, struct.unpack_from("Q", damaged, at)[0] ^ 1 << bit)
                peer.put_back({"data.mdb": damaged})
                check, case = peer.run("check"), (page, field, bit)
                if check.returncode:
                    assert check.returncode == 1 and "damaged" in check.stderr, (case, check.stderr)
                    peer.launch()
                    assert peer.process.wait(60) != 0 and "damaged" in peer.log().splitlines()[-1], case
                    peer.process = None
                    assert peer.snapshot()["data.mdb"] == damaged, case
                    refused.add(field)
                    continue
                peer.start()
                assert {row["id"] for row in peer("list")} == booked, case
                newer = peer("create", "--nodes", 1, *WINDOW)["id"]
                peer.kill()
                peer.start()
                assert {row["id"] for row in peer("list")} == booked | {newer}, case
                peer.kill()
    assert refused == set(FIELDS)


def test_the_store_is_opened_again_after_a_failed_write_of_a_meta_page(make_site, host_of):
    site = make_site(["alpha"])
    peer, host = site.alpha, host_of(site.alpha)
    booked = [site.start().alpha("create", "--nodes", 1, *WINDOW)["id"]]
    host.fail_a_meta_write()
    peer.run("create", "--nodes", 1, *WINDOW, "--key", "second")
    peer.await_log("Input/output error")
    until(lambda: not peer.status()["store_error"], "the store to take writes again")
    booked += [peer("create", "--nodes", 1, *WINDOW, "--key", key)["id"] for key in ("second", "third")]
    peer.kill()
    peer("check")
    peer.start()
    assert [row["id"] for row in peer("list")] == booked
