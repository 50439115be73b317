"""A slice of the differential campaign, and proof that it would notice a miscompile."""

import pytest
from support import ROOT, in_the_long_run

pytestmark = pytest.mark.sampled(2)


@pytest.fixture
def campaign(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import campaign

    return campaign


@pytest.mark.parametrize("seed", [*range(1, 7), *map(in_the_long_run, range(7, 11))])
def test_a_random_program(campaign, tmp_path, seed):
    assert campaign.attempt(seed, tmp_path)[1] == "passed"


def test_a_planted_miscompile_is_found(campaign, tmp_path, monkeypatch, capsys):
    def off_by_one(case, sources):
        source = case.folder / sources[0]
        honest = source.read_text()
        source.write_text(honest.replace("crc32_context ^ 0xFFFFFFFFUL", "crc32_context"))
        campaign._link(case, sources)
        source.write_text(honest)

    monkeypatch.setattr(campaign, "ROUTES", [off_by_one])
    assert campaign.attempt(2, tmp_path) == ("one_file", "FAILED")
    assert "it prints b'checksum" in capsys.readouterr().out
    assert "graphpm link" in (tmp_path / "2/commands.sh").read_text()
