"""Downloads, against a server on loopback that stands in as the mirror."""

import gzip
import hashlib
import io
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from typer.testing import CliRunner

import disbench
from disbench.cli import app
from disbench.datasets import DATASETS, DataError, load_dataset
from disbench.datasets.cache import silent
from disbench.datasets.files import OfficialFile

PIXELS = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype=np.uint8)
np.savez(buffer := io.BytesIO(), images=PIXELS)
FILE = buffer.getvalue()

# (status, body, announced length)
WHOLE = (200, FILE, len(FILE))
CUT_OFF = (200, FILE[:1000], len(FILE))
CUT_OFF_UNANNOUNCED = (200, FILE[:1000], None)
PAGE = (200, b"\n<!DOCTYPE html>Quota", 21)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answers = self.server.answers
        status, body, length = answers.pop(0) if len(answers) > 1 else answers[0]
        self.server.asked.append(self.path)
        self.server.agent = self.headers["User-Agent"]
        if status is None:
            return
        self.send_response(status)
        if length is not None:
            self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details):
        pass


@pytest.fixture
def mirror(shrink, monkeypatch):
    shrink(DATASETS["mpi3d"], (1, 1, 1, 1, 1, 2, 2))
    hashes = {"real": f"md5:{hashlib.md5(FILE).hexdigest()}"}
    monkeypatch.setattr("disbench.datasets.loaders.mpi3d._HASHES", hashes)
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.asked = [WHOLE], []
        address = f"http://127.0.0.1:{server.server_port}/"
        # Even a broken mirror setting must not lead a test to the real address.
        monkeypatch.setattr("disbench.datasets.loaders.mpi3d._LOCATION", f"{address}official/")
        monkeypatch.setenv("DISBENCH_MIRROR", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("DISBENCH_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_set_is_downloaded_once_with_progress(mirror):
    calls = []
    DATASETS["mpi3d"]().prepare(lambda *call: calls.append(call))
    assert np.array_equal(load_dataset("mpi3d").images(range(4)), PIXELS)
    assert mirror.asked == ["/mpi3d/mpi3d_real.npz"]
    assert ("Downloading mpi3d_real.npz", len(FILE), len(FILE)) in calls
    assert calls[-1] == ("Converting mpi3d", 4, 4)
    assert all(done <= total for _, done, total in calls)


def test_without_a_mirror_the_sets_own_address_is_used(mirror, monkeypatch):
    monkeypatch.delenv("DISBENCH_MIRROR")
    load_dataset("mpi3d")
    assert mirror.asked == ["/official/mpi3d_real.npz"]


def test_we_name_ourselves_as_wikimedia_demands(mirror):
    load_dataset("mpi3d")
    assert mirror.agent.startswith(f"disbench/{disbench.__version__} ")


def test_passing_faults_are_retried(mirror):
    mirror.answers = [(503, b"", 0), CUT_OFF, WHOLE]
    assert np.array_equal(load_dataset("mpi3d").images(range(4)), PIXELS)


@pytest.mark.parametrize(
    ("answer", "message", "attempts"),
    [
        (CUT_OFF, "cut off", 3),
        (PAGE, "HTML page", 1),
        ((200, b"", 0), "empty", 1),
        ((404, b"", 0), "404 Not Found", 3),
        ((None, b"", 0), "no connection", 3),
    ],
)
def test_a_failed_download_names_the_manual_route_and_leaves_nothing(
    mirror, empty_home, answer, message, attempts
):
    mirror.answers = [answer]
    with pytest.raises(DataError, match=message) as failure:
        load_dataset("mpi3d")
    assert "official/mpi3d_real.npz" in str(failure.value)
    assert "bench data import mpi3d PATH" in str(failure.value)
    assert len(mirror.asked) == attempts
    assert [p for p in (empty_home / "mpi3d").iterdir() if p.suffix != ".lock"] == []

    mirror.answers = [WHOLE]
    assert len(load_dataset("mpi3d")) == 4


def test_a_download_whose_hash_differs_is_kept_and_can_be_accepted(mirror, monkeypatch):
    monkeypatch.setattr("disbench.datasets.loaders.mpi3d._HASHES", {"toy": "md5:0"})
    monkeypatch.setattr(OfficialFile, "may_be_replacement", lambda *_: False)  # as for other sets
    official = DATASETS["mpi3d"](variant="toy").fingerprint()
    for _ in range(2):
        with pytest.raises(DataError, match=r"its hash is md5:.*It was kept") as failure:
            load_dataset("mpi3d", variant="toy")
    command = str(failure.value).partition("run: bench ")[2].splitlines()[0]
    assert CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).exit_code == 0
    assert np.array_equal(load_dataset("mpi3d", variant="toy").images(range(4)), PIXELS)
    assert mirror.asked == ["/mpi3d/mpi3d_toy.npz"]
    digest = hashlib.sha256(FILE).hexdigest()[:16]
    assert DATASETS["mpi3d"](variant="toy").fingerprint() == f"{official}+{digest}"


def test_a_replaced_file_is_accepted_under_its_own_hash(mirror, monkeypatch, caplog, bench):
    monkeypatch.setattr("disbench.datasets.loaders.mpi3d._HASHES", {"real": "md5:0"})
    study = {"name": "s", "dataset": "mpi3d", "models": [{"name": "pca", "latents": 1}]}
    with pytest.raises(ValueError, match="run the same command again"):
        disbench.run_study(study, quiet=True)
    assert "cannot be verified" in caplog.text and disbench.runs().empty
    assert np.array_equal(load_dataset("mpi3d").images(range(4)), PIXELS)
    assert DATASETS["mpi3d"]().fingerprint().endswith(f"+{hashlib.sha256(FILE).hexdigest()[:16]}")


def test_another_variant_or_a_damaged_file_is_no_replacement(mirror, tmp_path):
    (toy := tmp_path / "mpi3d_toy.npz").write_bytes(FILE + b" ")
    with pytest.raises(DataError, match=r"is not the official mpi3d_real\.npz"):
        DATASETS["mpi3d"]().import_files(toy)
    flipped = FILE[:30_000] + bytes([FILE[30_000] ^ 1]) + FILE[30_001:]
    mirror.answers = [(200, flipped, len(FILE))]
    with pytest.raises(DataError, match=r"Bad CRC.*damaged"):
        load_dataset("mpi3d")


@pytest.mark.parametrize(
    ("name", "settings", "file"),
    [
        ("mpi3d", {"variant": "complex"}, "real3d_complicated_shapes_ordered.npz"),
        ("falcor3d", {}, "Falcor3D_down128.zip"),
    ],
)
def test_a_manual_download_is_asked_for_by_its_makers_name(empty_home, name, settings, file):
    with pytest.raises(DataError, match=f"download\n  {file}, from"):
        load_dataset(name, **settings)


def test_a_download_that_was_cut_off_unannounced_is_not_used(mirror, empty_home):
    mirror.answers = [CUT_OFF_UNANNOUNCED, WHOLE]
    with pytest.raises(DataError, match="Delete or replace it"):
        load_dataset("mpi3d")
    (empty_home / "mpi3d" / "mpi3d_real.npz").unlink()
    assert len(load_dataset("mpi3d")) == 4


def test_offline_asks_no_server_and_files_put_in_place_are_checked(mirror, empty_home, monkeypatch):
    monkeypatch.setenv("DISBENCH_OFFLINE", "1")
    with pytest.raises(DataError, match="DISBENCH_OFFLINE is set"):
        load_dataset("mpi3d")
    placed = empty_home / "mpi3d" / "mpi3d_real.npz"
    placed.write_bytes(FILE[:-1])
    with pytest.raises(DataError, match="is cut off"):
        load_dataset("mpi3d")
    assert placed.exists()
    placed.write_bytes(FILE)
    assert len(load_dataset("mpi3d")) == 4
    assert mirror.asked == []


def test_a_file_packed_again_is_known_by_its_unpacked_bytes(tmp_path):
    hashes = ("sha256:0", f"md5:{hashlib.md5(FILE).hexdigest()}")
    file, path = OfficialFile("a.gz", None, hashes, any_packing=True), tmp_path / "a.gz"
    packed = gzip.compress(FILE)
    for content, accepted in ((FILE, True), (packed, True), (packed[:-20], False), (b"x", False)):
        path.write_bytes(content)
        assert (file.fault(path, silent) is None) == accepted
