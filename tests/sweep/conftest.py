import tempfile

import pytest

from ptojax.sweep.declaring.variant import UserVariant


@pytest.fixture
def cases_in_tmp_path(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def cases_run(monkeypatch):
    """Every case of users' sweeps that this process runs."""
    seen, original = [], UserVariant.run
    monkeypatch.setattr(
        UserVariant, "run", lambda self, job, cases, size: seen.extend(cases) or original(self, job, cases, size)
    )
    return seen
