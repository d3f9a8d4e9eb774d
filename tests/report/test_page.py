"""report.html in a real browser, with the network off."""

import shutil

import pytest

from nmt_lightning.cli import main
from tests.report.factories import LENGTHS, MARKUP, corpus, write_run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

POINTS = "#bleu-by-length .mark-symbol path"
FILLED_BUCKETS = 3


@pytest.fixture(scope="module")
def browser_session(tmp_path_factory):
    """The page, and its console messages, errors and network requests."""
    from playwright.sync_api import sync_playwright

    output_directory = tmp_path_factory.mktemp("page")
    for seed in (1, 2):
        write_run(output_directory / f"dot/{seed}", "global-dot", seed, 0.1, window=99, synthetic=False)
        write_run(output_directory / f"location/{seed}", "global-location", seed, 0.5, synthetic=False)
    write_run(output_directory / "markup", MARKUP, window=2, synthetic=False)
    main(["report", str(output_directory)])
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_context(offline=True).new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: request.url.endswith("/report.html") or events.append(request.url))
        page.goto((output_directory / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        yield page, events


@pytest.fixture
def page(browser_session):
    page, events = browser_session
    yield page
    assert events == []
    assert page.evaluate("window.ran") is None and page.locator("img, b").count() == 0


def wait_for_count(page, selector, count):
    page.wait_for_function("([s, n]) => document.querySelectorAll(s).length === n", arg=[selector, count])


def get_first_line(page):
    return int(page.locator(".sentence header").first.inner_text().split()[1]) - 1


def test_the_table_the_verdicts_and_the_provenance(page):
    rows = page.locator("#results tbody tr")
    assert rows.locator("th").all_inner_texts() == ["global-location", "global-dot", MARKUP]
    assert "±" in rows.nth(1).inner_text() and rows.nth(1).locator(".paper").last.inner_text() == "20.5"
    assert page.locator(".verdict").all_inner_texts() == ["Supported"]
    assert "compare the order of the rows" in page.inner_text("#results")
    for expected in ("generated en-de", "1, 2", "torch 2.0", "test CPU", "tok:13a", "nmt report"):
        assert expected in page.inner_text("#provenance")


def test_bleu_by_length_is_first_with_gaps_counts_and_tooltips(page):
    assert page.locator(".chart").first.get_attribute("id") == "bleu-by-length"
    assert page.locator(POINTS).count() == 3 * FILLED_BUCKETS
    assert page.locator("#bleu-by-length .mark-line path").first.get_attribute("d").count("M") == 2
    assert "20-29(0)" in page.text_content("#bleu-by-length")
    page.locator(POINTS).last.hover(force=True)
    assert MARKUP in page.inner_text("#vg-tooltip-element") and "95% interval" in page.inner_text("#vg-tooltip-element")


def test_toggles(page):
    box = page.locator("#systems input").nth(1)
    box.uncheck()
    wait_for_count(page, POINTS, 2 * FILLED_BUCKETS)
    wait_for_count(page, "#heatmaps canvas", 1)
    assert "global-dot" not in page.inner_text("#sentence-list")
    box.check()
    wait_for_count(page, "#bleu-by-length .mark-area path", 3)
    page.uncheck("#bands")
    wait_for_count(page, "#bleu-by-length .mark-area path", 0)
    page.check("#bands")


def test_the_sentence_browser(page):
    page.fill("#search", "ONERROR")
    assert page.inner_text("#match-count").endswith("1 of 1")
    assert page.locator(".sentence .text").all_inner_texts()[:2] == [MARKUP, MARKUP]
    page.fill("#search", "no such words")
    assert page.inner_text("#match-count") == "No sentence matches"
    page.fill("#search", "")
    page.click("#next")
    assert get_first_line(page) == 3

    for order, length in (("longest", max(LENGTHS)), ("shortest", min(LENGTHS))):
        page.select_option("#order", order)
        assert LENGTHS[get_first_line(page)] == length
    for order, difference in (("spread", lambda s: max(s) - min(s)), ("lead", lambda s: s[0] - s[1])):
        page.select_option("#order", order)
        cards = [card.locator(".bleu").all_inner_texts()[2:] for card in page.locator(".sentence").all()]
        differences = [round(difference(list(map(float, scores))), 1) for scores in cards]
        assert differences == sorted(differences, reverse=True) and differences[0] > differences[-1]

    page.select_option("#order", "line")
    before = page.inner_text("#sentence-list")
    page.select_option("#seed", "2")
    assert page.inner_text("#sentence-list") != before


def test_attention_maps_lie_side_by_side_and_show_a_window(page):
    page.check("#sampled")
    page.select_option("#order", "longest")
    line = get_first_line(page)
    page.locator(".sentence button").first.click()
    assert page.input_value("#attended") == str(line) and len(corpus()[0][line].split()) == max(LENGTHS)
    wait_for_count(page, "#heatmaps canvas", 2)
    page.wait_for_function("!document.getElementById('heatmaps').style.minHeight")
    maps = page.locator("#heatmaps canvas")
    assert maps.first.bounding_box()["y"] == maps.last.bounding_box()["y"]
    global_gray, local_gray = maps.evaluate_all("""canvases => canvases.map(canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Uint32Array(data.buffer).filter(pixel => pixel === 0xffd2dade).length / canvas.width / canvas.height;
    })""")
    assert global_gray < 0.02 and local_gray > 0.4
    page.uncheck("#sampled")


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
    page.set_viewport_size({"width": 1280, "height": 720})
