"""How soon `bench browse` answers: `python -m disbench.speed.browse [RUNS]`.

It needs playwright and chromium. The database is the made-up one of `disbench.speed.reports`. A
time runs from the request or the click until the browser has painted the table and the plot.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import psutil

from disbench.speed.reports import add_run_folders, make_database
from disbench.store.folders import ResultsFolder

if TYPE_CHECKING:
    from playwright.sync_api import Page

_REPEATS = 3
_OTHER_FILES = "lock", "log.txt", "progress.json", "checkpoint", "codes"  # of a real run
_TABLE, _PLOT = "tbody tr:first-child:not(.before) input", "[data-points]"
_FORGET = "document.querySelector('tbody tr').classList.add('before'); delete plot.dataset.points"
_PAINTED = """(selectors) => new Promise((done) => {
    const look = () => selectors.every((selector) => document.querySelector(selector))
        ? requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done)))
        : setTimeout(look, 5);
    look();
})"""
_SORT, _FILTER = (
    "document.querySelectorAll('th')[{}].click()",
    "filters.{}; filters.requestSubmit()",
)
_ACTIONS = {
    "sort by a score": _SORT.format(5),
    "sort by the model": _SORT.format(2),
    "filter, keeping 9 in 10": _FILTER.format("where.value = 'metric1>-2'"),
    "filter, keeping 1 in 6": _FILTER.format("where.value = 'metric1>0; beta=2,4'"),
    "clear the filter": _FILTER.format("where.value = ''"),
    "choose a model": _FILTER.format("model.value = 'model1'"),
}


def _clocks(server: psutil.Process) -> pd.Series:
    """The server's workers are left out: nothing that is timed waits for them."""
    browser = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            browser += sum(child.cpu_times()[:2]) if "chrom" in child.name() else 0
    own = sum(server.cpu_times()[:2])
    return pd.Series({"wall": time.perf_counter(), "server CPU": own, "browser CPU": browser})


def _visit(page: "Page", url: str, server: psutil.Process) -> Iterator[pd.Series]:
    page.wait_for_timeout(2000)  # until the browser has started
    before = _clocks(server)
    page.goto(url, wait_until="commit")
    page.evaluate(_PAINTED, [_TABLE, _PLOT])
    yield (_clocks(server) - before).rename("first view")
    page.wait_for_selector("[data-stamp]", state="attached", timeout=120_000)
    for name, action in _ACTIONS.items():
        page.wait_for_timeout(500)
        before = _clocks(server)
        page.evaluate(f"{_FORGET}; {action}")
        page.evaluate(_PAINTED, [_TABLE] if name.startswith("sort") else [_TABLE, _PLOT])
        yield (_clocks(server) - before).rename(name)


def measure(path: Path) -> Iterator[pd.Series]:
    """With a new server, and a new browser that has nothing in its cache."""
    from playwright.sync_api import sync_playwright

    command = [sys.executable, "-m", "disbench", "browse", "--db", str(path), "--port", "0"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout or () if "http://" in line).strip()
            process = psutil.Process(server.pid)
            yield (_clocks(process) - [began, 0, 0]).rename("start the server")
            with sync_playwright() as driver:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                yield from _visit(browser.new_page(), url, process)
        finally:
            server.terminate()


def main(count: int = 12_600) -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_database(path := Path(folder) / "results.db", count)
        add_run_folders(path)
        for run, name in product(ResultsFolder.beside(path).path.glob("runs/*"), _OTHER_FILES):
            (run / name).touch()
        times = pd.DataFrame([found for _ in range(_REPEATS) for found in measure(path)])
    groups = times.groupby(level=0, sort=False)
    table = groups.median().assign(**{"longest wall": groups.wall.max()})
    print(table.rename_axis(columns=f"seconds, median of {_REPEATS}").round(2).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
