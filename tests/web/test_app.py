"""`bench browse`, through the server's test client, with its two workers in this process."""

import importlib.util
import io
import json
import shutil
import socket
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import requests
import torch
from bs4 import BeautifulSoup
from manual import ROOT
from PIL import Image

import disbench
from disbench.store.database import Database
from disbench.web.app import create_app
from disbench.web.library import Library

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(monkeypatch):
    def at_once(worker, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future

    monkeypatch.setattr("disbench.launch.workers.Worker.call", at_once)
    monkeypatch.setattr("disbench.api.reader.REST", 0)

    def start(db, token="secret"):
        client = create_app(Library(db), "secret", 1).test_client()
        client.get(f"/?token={token}")

        def get(path, status=200, **query):
            response = client.get(path, query_string=query or None)
            assert response.status_code == status, response.text
            return response

        get.client = client
        return get

    return start


def words(response):
    return " ".join(BeautifulSoup(response.text, "html.parser").get_text(" ").split())


def column(table, name):
    position = [found["name"] for found in table["columns"]].index(name)
    return [row[position] for row in table["rows"]]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_address_needs_the_token_and_none_takes_a_change(planted, visit):
    stranger, owner = visit(planted, token="sécret"), visit(planted)
    for rule in owner.client.application.url_map.iter_rules():
        path = rule.build(dict.fromkeys(rule.arguments, "a"))[1]
        assert str(planted) not in stranger(path, 403).text
        assert owner.client.post(path).status_code == 405
    assert owner.client.get("/?token=secret", headers={"Host": "a.example"}).status_code == 400


def test_the_page_names_only_files_that_its_own_server_has(planted, visit):
    get = visit(planted)
    for page in get("/"), get(f"/runs/{disbench.runs(planted).run_id[0]}"):
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
        tags = BeautifulSoup(page.text, "html.parser").select("script, link:not([rel=icon])")
        assert len(tags) >= 3
        for tag in tags:
            assert len(get(tag.get("src") or tag["href"]).data) > 500


def test_the_table_and_the_plot_show_the_runs_of_the_command(planted, visit):
    get, view = visit(planted), {"model": "ffvae", "where": "beta>1; mig<0.5"}
    same = disbench.runs(planted, model="ffvae", where=["beta>1", "mig<0.5"], sort="reconstruction")
    table = get("/table", sort="reconstruction", **view).json
    assert 4 < table["matching"] == len(same) < 16
    assert column(table, "run_id") == same.run_id.tolist()
    assert list(map(float, column(table, "mig"))) == pytest.approx(same.mig, abs=5e-4)
    turned = get("/table", sort="reconstruction", reverse=1, **view).json
    assert turned["rows"] == table["rows"][::-1]

    plot = get("/plot", x="beta", y="mig", **view).json
    points = plot["points"]
    assert "mig (higher is better)" in json.dumps(plot["item"])
    drawn = set(zip(points["run_id"], points["x"], points["y"], strict=True))
    assert drawn == set(zip(same.run_id, same.beta, same.mig, strict=True))
    for x in "model", "regime_label", "finished", "regime.sigma":
        assert len(get("/plot", x=x, log="x").json["points"]["x"]) == (24 if "sigma" in x else 48)


def test_the_table_is_paged_and_names_what_is_wrong(planted, visit):
    get, ids = visit(planted), disbench.runs(planted).run_id.tolist()
    assert column(get("/table").json, "run_id") == ids[:25]
    assert column(get("/table", page=9, study="planted").json, "run_id") == ids[25:]
    assert get("/table", where="mig>1", sort="mig").json["rows"] == []
    assert "Did you mean 'mig'" in get("/table", 400, where="mgi>1").text
    assert "Did you mean 'test'" in words(get("/", 400, split="tset"))
    assert "no selected run has an id" in words(get("/runs/xyz", 404))
    assert "Tick up to" in words(get("/compare", 400))


def test_a_study_is_followed_from_an_empty_database_and_nothing_is_written(made_up, visit):
    Database(made_up.db, create=True)
    get = visit(made_up.db)
    assert not BeautifulSoup(get("/").text, "html.parser").find(id="empty").has_attr("hidden")
    assert get("/table").json["total"] == 0
    assert words(get("/progress")) == ""

    busy, broken, _ = (made_up.run(seed=n, status="planned", called=MARKUP) for n in range(3))
    made_up.study(MARKUP)
    stored, folder = made_up.db.read_bytes(), made_up.folder.run(broken.id)
    folder.report_failure(f"a bug in {MARKUP}", made_up.db)  # which is no log, and is not shown
    folder.log(f"Traceback {MARKUP}")
    lock = made_up.folder.run(busy.id).try_lock()
    made_up.folder.run(busy.id).report_progress(40)
    progress = words(get("/progress"))
    assert f"{MARKUP} 3 runs: 1 running, 1 pending, 1 failed" in progress
    assert "step 40 of 100" in progress
    state = words(get(f"/runs/{broken.id}/state"))
    assert f"failed: a bug in {MARKUP}" in state
    assert state.endswith(f"Traceback {MARKUP}")
    assert words(get(f"/runs/{broken.id}")).count(MARKUP) >= 2
    get("/refresh")
    assert column(get("/table").json, "status") == ["running", "failed", "pending"]

    lock.release()
    made_up.run({"mig": 0.25}, seed=0, called=MARKUP)
    assert "1 done" in words(get("/progress"))
    assert get("/table").json["stamp"] != get("/refresh").text == get("/table").json["stamp"]
    assert column(get("/table").json, "mig") == ["0.250", "-", "-"]
    assert made_up.db.read_bytes() == stored


def test_an_old_database_and_an_unfinished_deletion_are_left_as_they_are(visit, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "results.db.runs/editing.json").write_text(json.dumps({"rename": ["small", "b"]}))
    next(tmp_path.glob("*.runs/runs/*/training.json")).with_name("scores-0.json").write_text("{")
    before, get = contents(tmp_path), visit(tmp_path / "results.db")
    run_id = column(get("/table").json, "run_id")[0]
    for path in "/progress", "/plot", f"/runs/{run_id}", f"/runs/{run_id}/state":
        get(path)
    assert contents(tmp_path) == before


def test_old_versions_and_our_variants_keep_their_marks(made_up, visit):
    ids = [made_up.run({"axis_translation": 1}, version=version).id for version in (1, 2)]
    ids.append(made_up.run({"axis_translation": 2}, model="intervention", translator="pixels").id)
    get, marked = visit(made_up.study()), ["vae (old)", "vae", "intervention (disbench variant)"]
    assert column(get("/table").json, "model_label") == marked
    assert [entry[0] for entry in get("/plot").json["legend"]] == marked
    for text in get("/table").text, get("/plot").text, words(get("/compare", run=ids)):
        assert "axis_translation (disbench variant)" in text
    assert "vae (old)" in words(get(f"/runs/{ids[0]}"))


def test_trials_are_kept_apart_and_marked(made_up, visit, bench):
    trial = replace(made_up.run({"mig": 0.25}), validation="balanced")
    made_up.score(trial, {"mig": 0.5}, split="validation")
    made_up.runs.append(trial)
    get = visit(made_up.study())
    table = get("/table").json
    assert column(table, "mig") == ["0.250"]
    assert "1 run of tuning trials" in table["notes"][0]
    assert "1 run of tuning trials" in bench("runs").words
    assert column(get("/table", split="validation").json, "model_label") == ["vae (balanced trial)"]
    assert "vae (balanced trial)" in bench("runs", "--split", "validation").words
    page = words(get(f"/runs/{trial.id}"))
    assert all(text in page for text in ["(balanced trial)", "on the validation split", "0.500"])


def test_a_run_has_its_scores_by_factor_and_quotes_are_left_out(made_up, visit, tmp_path):
    tie = {"factors": ["a", "c"], "correlation": 0.8, "tied": True}
    run = made_up.run({"mig": [0.1, 0.5, 0.3]}, factors="abc", joints=[tie])
    (tmp_path / "paper.csv").write_text("source,dataset,model,mig\nA paper,dsprites,Theirs,0.9\n")
    disbench.merge(tmp_path / "paper.csv", made_up.study())
    get = visit(made_up.db)
    page = words(get(f"/runs/{run.id}"))
    assert "factor mig a (tied) 0.100 b 0.500 c (tied) 0.300" in page
    assert "a and c (r = 0.80)" in page
    table = get("/table").json
    assert column(table, "run_id") == disbench.runs(made_up.db).run_id.tolist() == [run.id]
    assert "Quoted scores are left out, because they are not runs" in table["notes"][0]


def pixels(response):
    return np.asarray(Image.open(io.BytesIO(response.data)))


def test_sliders_move_the_latents_through_the_decoder(trained, visit):
    db, run_id = trained[0], trained[1]["isa_vae"]
    get, model = visit(db), disbench.load_model(run_id, db)
    image = torch.tensor(pixels(get(f"/runs/{run_id}/original.png", image=3)))
    code = model.encode(image[None]).mean
    first = get(f"/runs/{run_id}/sliders", image=3).json[0]
    assert first["own"] == pytest.approx(code[0, 0].item(), abs=1e-5)
    seen = []
    for moved in {}, {"0": 0}, {"0": 40}:
        code[0, 0] = first["values"][moved["0"]] if moved else code[0, 0]
        seen.append(pixels(get(f"/runs/{run_id}/decoded.png", image=3, **moved)))
        np.testing.assert_allclose(seen[-1], 255 * model.decode(code)[0].sigmoid(), atol=0.51)
    assert (seen[1] != seen[2]).any()
    get(f"/runs/{run_id}/decoded.png", 400, **{"0": 41})


def shown(page):
    images = BeautifulSoup(page.text, "html.parser").select("a:has(img)")
    return {link["href"].split("/")[2].partition("?")[0]: link["href"] for link in images}


def test_runs_have_their_curves_and_pictures_alone_and_side_by_side(trained, visit):
    get, ids = visit(trained[0]), list(trained[1].values())
    pictures = shown(get("/pictures", run=ids[0]))
    assert {"reconstructions.png", "traversals.gif", "matrix.png"} < set(pictures)
    assert get(pictures["samples.png"]).data.startswith(b"\x89PNG")
    assert get(pictures["traversals.gif"]).data.startswith(b"GIF")
    assert "along-place.png" in shown(get("/pictures", run=ids, along="place"))
    assert len(get("/curves", run=ids).json) >= 2
    scores = disbench.runs(trained[0]).set_index("run_id").irs[ids]
    assert f"irs (higher is better) {scores.iloc[0]:.3f} {scores.iloc[1]:.3f}" in words(
        get("/compare", run=ids)
    )


def test_a_pruned_run_says_what_it_lacks(trained, tiny, visit):
    db, run_id = tiny.with_name("results.db"), trained[1]["hfvae"]
    disbench.prune(db, keep="none")
    get = visit(db)
    assert "no checkpoint" in get(f"/runs/{run_id}/sliders", 400).text
    page = get("/pictures", run=run_id)
    assert "need the model" in words(page)
    assert "neighbours.png" in shown(page)


def test_an_encoder_has_no_sliders_and_is_not_run_for_someone_else(project, visit, monkeypatch):
    ran = project.path / "ran"
    (project.path / "flat.py").write_text(
        f"def encode(x):\n    open({str(ran)!r}, 'w').close()\n    return x.flatten(1)[:, 20:24]\n"
    )
    project.write(models=["flat.py:encode"], metrics=["irs"])
    assert not project.run_here()
    run_id, get = disbench.runs(project.db).run_id[0], visit(project.db)
    assert "has no decoder" in get(f"/runs/{run_id}/sliders", 400).text
    assert "neighbours.png" in shown(get("/pictures", run=run_id))

    ran.unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(project.path / "a-colleagues-home"))
    get = visit(shutil.copytree(project.path, project.path.with_name("sent")) / "results.db")
    assert "never runs such code" in get(f"/runs/{run_id}/sliders", 400, trust=1).text
    page = get("/pictures", run=run_id, trust=1)
    assert "never runs such code" in words(page)
    assert "matrix.png" in shown(page)
    assert not ran.exists()


def test_the_server_listens_on_loopback_and_prints_how_to_reach_it(planted, capsys):
    with disbench.browse(planted, port=0, wait=False) as server:
        printed, port = capsys.readouterr().out, server.port
        assert server.url in printed
        assert f"ssh -N -L {port}:127.0.0.1:{port} " in printed
        assert server._http.socket.getsockname() == ("127.0.0.1", port)
        with requests.Session() as session:
            session.trust_env = False
            assert session.get(server.url[:-1]).status_code == 403
            assert session.get(server.url).ok
            assert session.get(f"http://127.0.0.1:{port}/table").json()["total"] == 48
        with pytest.raises(disbench.UsageError, match="Name another with --port"):
            disbench.browse(planted, port)
    socket.create_server(("127.0.0.1", port)).close()


def test_a_missing_database_or_extra_is_named(planted, tmp_path, monkeypatch):
    with pytest.raises(disbench.UsageError, match="no results database"):
        disbench.browse(tmp_path / "results.db", port=0)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(disbench.UsageError, match=r"\[browse\]"):
        disbench.browse(planted, port=0)
