"""`bench browse` as a user starts it, in Chromium."""

import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest

import disbench

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browse(project):
    """Opens the page. Any request to elsewhere, dialog or error in a script fails the test."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    faults, servers = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: urlsplit(r.url).hostname == "127.0.0.1" or faults.append(r))

        def start(db):
            servers.append(project.start("browse", "--db", db, "--port", "0"))
            page.goto(next(line for line in servers[0].stdout if "http://" in line).strip())
            page.wait_for_selector("[data-points]")
            return page

        yield start
    servers[0].terminate()
    assert servers[0].wait(60) == 0
    assert not faults


def first_run(page, run_id):
    page.wait_for_selector(f"tbody tr:first-child input[value='{run_id}']")


def on_screen(page, x, y):
    script = """async ([x, y]) => {
        const view = Bokeh.index.roots.find((root) => root.frame && root.el.isConnected);
        await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
        await view.ready;
        const box = view.canvas_view.el.getBoundingClientRect();
        return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)];
    }"""
    page.locator("#plot").scroll_into_view_if_needed()
    return page.evaluate(script, [x, y])


def fits(page):
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")


def test_the_table_and_the_plot_follow_each_other_and_the_address(browse, made_up):
    made_up.grid(("beta_vae", MARKUP))
    late = made_up.run(model="late", status="planned")
    page, runs = (
        browse(made_up.study(MARKUP)),
        disbench.runs(made_up.db, sort="mig").dropna(subset="mig"),
    )
    assert "token" not in page.url
    page.wait_for_selector("#progress :text('1 pending')")
    page.click("th:has(:text-is('mig'))")
    first_run(page, runs.run_id.iloc[0])
    assert page.inner_text("tbody .model_label >> nth=0").startswith(MARKUP)
    page.click("th:has(:text-is('mig'))")
    first_run(page, runs.run_id.iloc[-1])

    page.fill("[name=where]", "beta>1")
    page.press("[name=where]", "Enter")
    page.wait_for_selector("[data-points='32']")
    page.wait_for_selector(":text('1 to 25 of 32')")
    first_run(page, runs[runs.beta > 1].run_id.iloc[-1])
    page.select_option("[name=x]", "reconstruction")
    page.wait_for_selector("[data-x=reconstruction]")
    corners = on_screen(page, 60, 0.3), on_screen(page, 75, 0.5)
    page.mouse.move(*corners[0])
    page.mouse.down()
    page.mouse.move(*corners[1], steps=4)
    page.mouse.up()
    page.wait_for_url(re.compile("reconstruction%3C"))
    where = parse_qs(urlsplit(page.url).query)["where"][0].split(";")
    kept = disbench.runs(made_up.db, where=where, sort="mig", reverse=True)
    assert len(kept) == (runs.reconstruction.between(60, 75) & runs.mig.between(0.3, 0.5)).sum()
    page.wait_for_selector(f"[data-points='{len(kept)}']")

    page.reload()
    first_run(page, kept.run_id[0])
    page.wait_for_selector(f"[data-points='{len(kept)}']")
    page.go_back()
    page.wait_for_selector("[data-points='32']")
    best = runs.iloc[0]
    page.mouse.click(*on_screen(page, best.reconstruction, best.mig))
    page.wait_for_url(f"**/runs/{best.run_id}*")

    page.click("#home")
    page.wait_for_selector("#progress :text('1 pending')")
    made_up.folder.run(late.id).report_failure(MARKUP)
    page.wait_for_selector("tbody td:text-is('failed')")
    fits(page)
    page.click("#progress td a")
    assert page.inner_text("#state .error") == f"This run failed: {MARKUP}"


def test_a_run_is_opened_moved_and_compared(browse, trained):
    page = browse(trained[0])
    page.click("tbody .model_label >> nth=0")
    page.wait_for_function("() => document.getElementById('decoded').naturalWidth")
    before = page.locator("#decoded").screenshot()
    page.locator("#sliders input").first.press("End")
    page.wait_for_function("() => decoded.complete && decoded.src.endsWith('0=40')")
    assert page.locator("#decoded").screenshot() != before
    page.locator("#pictures img").first.scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('#pictures img').naturalWidth")
    assert page.locator("#curves .bk-Figure").count() >= 2
    fits(page)

    page.go_back()
    for row in 0, 1:
        page.check(f"tbody input >> nth={row}")
    page.click("#compare")
    page.select_option("#along", "place")
    page.wait_for_selector("#pictures img[srcset*=along-place]", state="attached")
    fits(page)
