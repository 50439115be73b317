"""A slice of the campaign of meaning, and proof that it names the family that a link gets wrong."""

import pytest
from support import BIN, ROOT

pytestmark = pytest.mark.sampled(2)

LOOSE = 0  # A seed that has the family loose_declaration.


@pytest.fixture
def meaning(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import meaning_campaign

    yield meaning_campaign
    meaning_campaign.link_server.stop()


def attempt(meaning, folder, seed, **settings):
    this = meaning.Campaign(**settings)
    return meaning.campaign.attempt(seed, folder, [this.meaning])[1], this


def planted(folder, script):
    linker = folder / "faulty-ld"
    linker.write_text(f"#!/bin/sh\nLD={BIN}/graphpm-ld\n{script}\n")
    linker.chmod(0o755)
    return linker


@pytest.mark.parametrize("seed", [3, 17, 33, 65, 79, 127])
def test_a_random_program(meaning, tmp_path, seed):
    assert attempt(meaning, tmp_path, seed)[0].startswith("passed")


def test_a_wrong_value_is_blamed_on_its_family(meaning, tmp_path):
    linker = planted(tmp_path, 'exec $LD "$@" --wrap=opaque --defsym=__wrap_opaque=finish')
    outcome, this = attempt(meaning, tmp_path, LOOSE, linker=linker, only=["loose_declaration"])
    assert outcome == "FAILED"
    for way in ("regions", "shards"):
        assert (f"loose_declaration by {way}: outputs", LOOSE) in this.findings


def test_a_failed_link_is_found(meaning, tmp_path):
    linker = planted(tmp_path, 'case $GRAPHPM_FLAGS in *=regions*) exit 1;; esac; exec $LD "$@"')
    outcome, this = attempt(meaning, tmp_path, LOOSE, linker=linker, only=["loose_declaration"])
    assert (outcome, this.findings) == ("FAILED", [("other by regions: the link fails", LOOSE)])


def test_a_link_that_is_not_by_regions_is_counted(meaning, tmp_path):
    linker = planted(tmp_path, 'GRAPHPM_FLAGS="$GRAPHPM_FLAGS --merge=whole" exec $LD "$@"')
    outcome, this = attempt(meaning, tmp_path, LOOSE, linker=linker, only=["loose_declaration"])
    assert outcome == "passed"
    assert [how.split(": ")[1] for how, _ in this.merges] == ["fell back", "as asked"]
