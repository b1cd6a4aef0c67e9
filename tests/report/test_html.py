"""The page, as a real browser shows it."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from pytest_leakaudit.report.files import write_report

from .samples import HOSTILE

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# The lowest contrast, as WCAG defines it, of any text against the background behind it.
LOWEST_CONTRAST = """() => {
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll("*")].filter(e => e.textContent).map(e => {
    const ink = getComputedStyle(e)[e.tagName === "text" ? "fill" : "color"];
    const ratio = luminance(ink) / luminance(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs a browser: no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's page, and check afterwards that it asked for nothing and logged nothing."""
    page = browser.new_page()
    path = tmp_path / "page.html"
    events = []
    page.on("request", lambda request: events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))

    def open_page(run):
        write_report("html", run, path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert events == [path.as_uri()]


def test_failures_come_first_with_their_evidence(show, real_run):
    page = show(real_run)
    verdicts = page.locator("summary .badge").all_inner_texts()
    assert verdicts == ["fail", "fail", "fail", "inconclusive", "pass"]
    leak, calibration, sparsity = (record.result for record in real_run.failures_first[:3])

    real, sham = (
        page.locator(f".leak .{name}").bounding_box()["width"] for name in ("real", "sham")
    )
    assert real / sham == pytest.approx(leak["score_real"] / leak["score_sham"], rel=0.01)
    assert page.locator(".source pre").inner_text().endswith("# <b>the leak</b>")
    assert page.locator(".reliability circle").count() == len(calibration["bins"])
    assert page.locator(".reliability .count").count() == len(calibration["bins"])
    assert f"{sparsity['ledger']['plain']['zeros_after']:,}" in page.inner_text(".ledger")

    passed = page.locator("details.pass")
    assert not passed.get_by_text("some evidence").is_visible()
    passed.locator("summary").click()
    assert passed.get_by_text("some evidence").is_visible()


def test_names_stay_text(show, real_run):
    page = show(real_run)
    assert page.locator("script").count() == 0
    for place in [
        "summary code",
        ".message",
        "table:not(.ledger)",
        ".ledger",
        ".inconclusive .test",
    ]:
        assert HOSTILE in page.locator(place).first.inner_text()


def test_readable_in_light_and_dark_and_on_a_phone(show, real_run):
    page = show(real_run)
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_thousand_audits_are_all_there_and_few_are_open(show, real_run):
    page = show(replace(real_run, records=real_run.records * 200))
    assert page.locator("details").count() == 1000
    assert page.locator("details[open]").count() == 20
    assert page.locator("header .badge").first.inner_text() == "600 failed"
