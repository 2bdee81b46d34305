"""Stored code runs only if it is the user's own, and never if it has been altered."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import disbench
from disbench.provenance import now
from disbench.runs import kinds
from disbench.spec import digest
from disbench.store.folders import ResultsFolder
from disbench.study.load import load_study

RELEASE_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
TELLTALE = """
import os
from disbench.models import BetaVAE
os.environ["IT_RAN"] = "yes"
class Mine(BetaVAE):
    pass
"""


@pytest.fixture(scope="module")
def theirs(make_project, tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("theirs"))
    (project.path / "mine.py").write_text(TELLTALE)
    project.write({"name": "mine.py:Mine"}, seeds=1)
    assert not project.run_here(workers=1)
    return project


@pytest.fixture
def inbox(theirs, tmp_path, monkeypatch):
    """A copy of their whole folder, just below the working folder of a user who has run nothing."""
    shutil.copytree(theirs.path, tmp_path / "inbox")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("IT_RAN", "no")
    kinds.forget_loaded()
    return tmp_path / "inbox"


def ran():
    return os.environ["IT_RAN"] == "yes"


def run_id(folder):
    return next(folder.glob("results.db.runs/runs/*")).name


def test_no_command_runs_a_colleagues_code_unasked(inbox, bench):
    db, [record] = inbox / "results.db", inbox.glob("*.runs/plugins/*.json")
    for command in ["status"], ["report", "--all"], ["export"], ["rebuild"], ["prune"]:
        bench(*command, "--db", db)
    bench("rebuild", "--merge", db, "--db", "ours.db")
    for database in db, "ours.db":
        said = bench("show", run_id(inbox), "--db", database, status=2).err
        assert record.name in said and "mine.py" in said and "--trust" in said
        with pytest.raises(disbench.UsageError, match="trust=True"):
            disbench.load_model(run_id(inbox), database)
    assert not ran()
    assert "traversals.gif" in disbench.show("best", db, trust=True).document("html").animations
    assert ran()


def test_code_that_the_user_has_run_needs_no_flag(theirs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert type(disbench.load_model(run_id(theirs.path), theirs.db)).__name__ == "Mine"


def test_nor_does_a_copy_of_the_users_own_file(inbox):
    Path("mine.py").write_text(TELLTALE + "# not quite")
    with pytest.raises(disbench.UsageError, match="--trust"):
        disbench.load_model(run_id(inbox), inbox / "results.db")
    Path("mine.py").write_text(TELLTALE)
    disbench.load_model(run_id(inbox), inbox / "results.db")
    assert ran()


@pytest.mark.parametrize("how", ["altered", "altered and unsealed", "torn", "gone"])
def test_code_that_does_not_match_its_hash_never_runs(inbox, how):
    [record] = inbox.glob("*.runs/plugins/*.json")
    data = json.loads(record.read_text().replace("pass", "beta = 0"))
    if how == "altered and unsealed":
        del data["checksum"]
    record.write_text(json.dumps(data)[: 40 if how == "torn" else None])
    if how == "gone":
        record.unlink()
    with pytest.raises(disbench.UsageError, match=f"{record.name} is missing, or does not match"):
        disbench.load_model(run_id(inbox), inbox / "results.db", trust=True)
    assert not ran()
    disbench.run_study(inbox / "study.yaml", inbox / "results.db", device="cpu")
    disbench.load_model(run_id(inbox), inbox / "results.db")


def test_release_1_results_open_where_they_were_trained(inbox, tmp_path):
    old = shutil.copytree(RELEASE_1, tmp_path / "old")
    with pytest.raises(disbench.UsageError, match="--trust"):
        disbench.load_model(run_id(old), old / "results.db")
    [training] = old.glob("*.runs/runs/*/training.json")
    training.write_text(json.dumps(json.loads(training.read_text()) | {"written_at": now()}))
    disbench.load_model(run_id(old), old / "results.db")


def test_moved_data_is_asked_for_and_checked(finished, tmp_path):
    [training, *_] = finished.folder.glob("runs/*/training.json")
    record, run = json.loads(training.read_text()), training.parent.name
    record["data_source"]["path"] = str(tmp_path / "gone.npz")
    training.write_text(json.dumps(record))
    with pytest.raises(disbench.UsageError, match=r"no longer at .*gone\.npz.*data="):
        disbench.load_model(run, finished.db)
    assert disbench.load_model(run, finished.db, data=finished.path / "dots.npz").setup.steps == 20
    arrays = dict(np.load(finished.path / "dots.npz"))
    np.savez(tmp_path / "other.npz", **arrays | {"images": 255 - arrays["images"]})
    for function in disbench.load_model, disbench.show:
        with pytest.raises(disbench.UsageError, match="does not hold the data"):
            function(run, finished.db, data=tmp_path / "other.npz")


@pytest.fixture
def lab(project, tmp_path, monkeypatch):
    """A file of a package on the path, which the project's plugin reaches through another."""
    package = tmp_path / "elsewhere" / "lab_package"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .terms import WEIGHT")
    (package / "terms.py").write_text("WEIGHT = 1")
    monkeypatch.syspath_prepend(package.parent)
    (project.path / "mine.py").write_text("import lab_package" + TELLTALE)
    project.write({"name": "mine.py:Mine"}, seeds=1)
    yield package / "terms.py"
    del sys.modules["lab_package"], sys.modules["lab_package.terms"]


def planned(project):
    results = ResultsFolder.beside(project.db)
    study = load_study(project.path / "study.yaml", stored=results)
    study.catalog.keep(results.code)
    return study.runs[0], results.code


def test_an_edit_to_a_package_on_the_path_makes_new_runs(project, lab):
    before, code = planned(project)
    lab.write_text("WEIGHT = 1  # a comment")
    assert planned(project)[0] == before
    lab.write_text("WEIGHT = 2")
    assert planned(project)[0].id != before.id
    kinds.forget_loaded()  # as in a job that was queued before the edit
    with pytest.raises(disbench.UsageError, match=r"lab_package/terms\.py.*changed"):
        kinds.stored_class(kinds.MODEL, before.model, before.params, code)


def test_release_1_runs_keep_their_ids_until_that_package_is_edited(project, lab):
    record = {"main": "mine.py", "sources": {"mine.py": (project.path / "mine.py").read_text()}}
    old = digest(list(record.values()))
    (project.folder / "plugins").mkdir(parents=True)
    (project.folder / "plugins" / f"{old}.json").write_text(json.dumps(record))
    for weight, kept in (1, True), (1, True), (2, False), (2, False), (1, True):
        lab.write_text(f"WEIGHT = {weight}")
        assert (planned(project)[0].params["plugins"]["mine.py:Mine"] == old) == kept


def test_a_database_follows_the_umask_and_a_rebuild_keeps_its_mode(finished):
    finished.db.unlink()
    before = os.umask(0o002)
    try:
        disbench.load_results(finished.db)
    finally:
        os.umask(before)
    assert finished.db.stat().st_mode & 0o777 == 0o664
    finished.db.chmod(0o660)
    disbench.rebuild(finished.db)
    assert finished.db.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize(("holder", "reader"), [(os, "listdir"), (Path, "read_bytes")])
def test_a_colleagues_private_run_hides_no_other(finished, monkeypatch, caplog, holder, reader):
    private, public = finished.folder.glob("runs/*")
    read = getattr(holder, reader)

    def refusing(path):
        if Path(path).is_relative_to(private):
            raise PermissionError(13, "Permission denied", str(path))
        return read(path)

    finished.db.unlink()
    monkeypatch.setattr(holder, reader, refusing)
    assert set(disbench.load_results(finished.db).run_id) == {public.name}
    assert private.name in caplog.text
