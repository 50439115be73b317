"""A slice of the campaign of random links, and proof that it would notice a wrong one."""

import pytest
from support import BIN, ROOT

pytestmark = pytest.mark.sampled(2)


@pytest.fixture
def links(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import link_campaign

    return link_campaign


def attempt(links, seed, folder):
    return links.campaign.attempt(seed, folder, [links.random_link])[1]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_link(links, tmp_path, seed):
    assert attempt(links, seed, tmp_path).startswith("passed")


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        ("--defsym=f5=f6 --defsym=f4=f6 --defsym=f3=f6", "outputs differ"),
        ("--defsym=added=main", "tables of"),
        ("--trace", "diagnostics differ"),
    ],
)
def test_a_planted_fault_is_found(links, tmp_path, monkeypatch, capsys, fault, found):
    linker = tmp_path / "faulty-ld"
    linker.write_text(f'#!/bin/sh\nexec {BIN}/graphpm-ld "$@" {fault}\n')
    linker.chmod(0o755)
    monkeypatch.setattr(links, "OURS", linker)
    assert attempt(links, 3, tmp_path) == "FAILED"
    assert found in capsys.readouterr().out
