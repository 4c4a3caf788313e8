"""The built site and a standalone page, in headless Chromium."""

import logging
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from playwright.sync_api import expect, sync_playwright

import symreg
from symreg import catalog, pipeline
from symreg.pages import typeset

ROOT = Path(__file__).parents[1]

# The formulas that stick out of the window, or that had to shrink too far to be read.
BADLY_FITTED = """() => [...document.querySelectorAll('.maths svg')].filter(svg => {
    const box = svg.getBoundingClientRect();
    const natural = parseFloat(svg.style.width) * parseFloat(getComputedStyle(svg).fontSize);
    return !svg.closest('table') && (box.right > innerWidth || box.width < 0.55 * natural);
}).map(svg => svg.getAttribute('aria-label'))"""
# Unlike a locator, this needs no script of Playwright's to be compiled again for every page.
TEXT_OF = "selector => [...document.querySelectorAll(selector)].map(each => each.innerText)"
# Otherwise every page would index the whole site afresh. Search has a test of its own.
NO_SEARCH = "window.Worker = class extends EventTarget { postMessage() {} }"
# Pages differ only in their articles, and loading the theme for each would take four times as long.
SHOW_ARTICLE = """async address => {
    const html = await (await fetch(address)).text(), article = document.querySelector('article');
    article.innerHTML = html.match(/<article[^>]*>(.*)<[/]article>/s)[1];
    for (const table of article.querySelectorAll('table:not([class])'))  // as the theme does
        table.outerHTML = `<div class="md-typeset__scrollwrap">
            <div class="md-typeset__table">${table.outerHTML}</div></div>`;
}"""
UNDEFINED_GLYPHS = """() => [...document.querySelectorAll('.maths use')]
    .map(use => use.href.baseVal).filter(name => !document.getElementById(name.slice(1)))"""


def build_site(folder):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder), strict=True))


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        logging.debug(*arguments)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    build_site(folder := tmp_path_factory.mktemp("site"))
    return folder


@pytest.fixture(scope="module")
def address(site):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser, address):
    """A page that fails its test if it asks another host for anything, or a script fails."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(lambda url: url.startswith("http") and not url.startswith(address), refuse)
    page.on("pageerror", faults.append)
    yield page
    context.close()
    assert not faults


def test_every_entry_has_a_page_with_plots_and_its_solver(site):
    for name in (*catalog.MODELS, *(f"penalties/{name}" for name in catalog.PENALTIES)):
        html = (site / "catalog" / name / "index.html").read_text("utf-8")
        assert html.count('class="plot"') >= 2
        assert 'class="status proved"' in html
        assert "def fit(" in (site / "catalog" / f"{name}.py").read_text("utf-8")


def test_a_likelihood_s_page_covers_every_score(site):
    html = (site / "catalog/student_t/index.html").read_text("utf-8")
    for part in ("density = ", "Total probability", "against log ν", "form in every score"):
        assert part in html


def test_a_page_takes_any_mode_with_a_penalty():
    html = symreg.derive("weibull", vary=["shape"], penalty="l1").render("html")
    assert html.count('class="plot"') == 6
    assert "y = 2, event = 0" in html


def test_a_second_build_derives_and_typesets_nothing(site, tmp_path):
    caches = (pipeline.calculus_of, pipeline.source_of, typeset.element)
    before = [cache.cache_info().misses for cache in caches]
    build_site(tmp_path)
    assert [cache.cache_info().misses for cache in caches] == before


def test_every_page_fits_a_phone(page, site, address):
    page.set_viewport_size({"width": 375, "height": 700})
    page.add_init_script(NO_SEARCH)
    page.goto(address + "catalog/linear/")
    for path in sorted(site.rglob("index.html")):
        page.evaluate(SHOW_ARTICLE, address + path.relative_to(site).as_posix())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        assert not page.evaluate(BADLY_FITTED), path
        assert not page.evaluate(UNDEFINED_GLYPHS), path
        (article,) = page.evaluate(TEXT_OF, "article")
        assert "\\(" not in article, path
        assert "$" not in "".join(page.evaluate(TEXT_OF, "article p, article li")), path


def test_from_the_gallery_to_copied_latex_and_a_download(page, address):
    page.goto(address)
    page.click(".md-tabs >> text=Catalog")
    page.click(".gallery >> text=poisson")
    step = page.locator(".step", has_text="Chain rule")
    step.locator("summary").click()
    step.locator("button").click()
    assert r"\begin{aligned}" in page.evaluate("navigator.clipboard.readText()")
    with page.expect_download() as download:
        page.click("text=Download the generated solver")
    assert Path(download.value.path()).read_text("utf-8") == symreg.generate("poisson")


def test_search_finds_a_page(page, address):
    page.goto(address)
    page.locator("input[name=query]").press_sequentially("pinball", delay=40)
    expect(page.locator(".md-search-result__link").first).to_contain_text(
        "quantile", timeout=20_000
    )


def test_maths_follows_the_theme(page, address):
    page.goto(address + "catalog/linear/")
    ink = "getComputedStyle(document.querySelector('.maths svg use')).fill"
    light = page.evaluate(ink)
    page.click("label[title='Switch to the dark theme']")
    page.wait_for_function(f"{ink} !== {light!r}")
    assert page.evaluate(ink) == page.evaluate("getComputedStyle(document.body).color")


def test_a_standalone_page_is_one_file(page, cli, tmp_path):
    path = tmp_path / "page.html"
    assert cli("derive", ROOT / "examples/welsch.toml", "--format", "html", "-o", path)[0] == 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("svg.plot").count() == 3
    assert page.locator(".maths svg").count() > 30
    assert not page.evaluate(UNDEFINED_GLYPHS)
    assert not page.evaluate(BADLY_FITTED)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
