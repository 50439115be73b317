"""A slice of the campaign of counting passes, and proof that it would notice a lost probe."""

import pytest
import python_campaign


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(6))
def test_a_random_link(tmp_path, seed):
    assert python_campaign.campaign.attempt(seed, tmp_path, python_campaign.KINDS)[1] == "passed"


@pytest.mark.long
def test_a_planted_fault_is_found(tmp_path, monkeypatch, capsys):
    text = python_campaign.PLUGIN.read_text()
    by_regions = "1 + ('--merge=regions' in open('commands.sh').readlines()[-1]))"
    faulty = text.replace("inst.flags], 1)", f"inst.flags], {by_regions}")
    (tmp_path / "faulty.py").write_text(faulty)
    monkeypatch.setattr(python_campaign, "PLUGIN", tmp_path / "faulty.py")
    assert python_campaign.campaign.attempt(0, tmp_path, python_campaign.KINDS)[1] == "FAILED"
    assert "counted: " in capsys.readouterr().out
