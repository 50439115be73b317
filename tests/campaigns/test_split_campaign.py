"""A slice of the campaign of hazards, and proof that it would notice a shard that is misled."""

import pytest
from support import BIN, ROOT

pytestmark = pytest.mark.sampled(2)


@pytest.fixture
def split(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import split_campaign

    return split_campaign


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program(split, tmp_path, seed):
    assert split.campaign.attempt(seed, tmp_path, split.KINDS)[1] == "passed"


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 6, 7])
def test_a_random_link_by_regions(split, tmp_path, seed):
    assert split.campaign.attempt(seed, tmp_path, split.KINDS, regions=True)[1] == "passed"


def test_a_planted_fault_is_found(split, tmp_path, monkeypatch, capsys):
    linker = tmp_path / "faulty-ld"
    linker.write_text(f'#!/bin/sh\nexec {BIN}/graphpm-ld "$@" --defsym=helper.local=run0\n')
    linker.chmod(0o755)
    monkeypatch.setattr(split, "OURS", linker)
    assert split.campaign.attempt(0, tmp_path, split.KINDS)[1] == "FAILED"
    assert "+helper.local" in capsys.readouterr().out
