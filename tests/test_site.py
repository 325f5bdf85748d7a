"""The manual's site, as a browser shows it."""

import functools
import http.server
import inspect
import re
import shutil
import subprocess
import sys
import threading
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from helpers import ROOT
from playwright.sync_api import expect, sync_playwright

import tercet as tc

WIDTHS = {"phone": 375, "desktop": 1400}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.anchors, self.targets = {""}, []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self.anchors.add(given.get("id"))
        self.targets += [(tag, given[name]) for name in ("href", "src") if name in given]


def test_no_link_is_broken_and_no_page_loads_from_the_network(site):
    pages = {path: Links(path) for path in site.rglob("index.html")}
    assert len(pages) > 70
    for path, page in pages.items():
        for tag, target in page.targets:
            if re.match(r"\w+:|//", target):
                assert tag == "a", (path, target)
                continue
            name, anchor = map(unquote, urldefrag(urljoin(str(path), target)))
            found = site / (name + "index.html" * name.endswith("/"))
            assert found.exists(), (path, target)
            assert not anchor or anchor in pages[found].anchors, (path, target)


def test_the_reference_has_every_public_function_and_method(site):
    anchors = set().union(*(Links(path).anchors for path in site.glob("reference/*/index.html")))
    modules = [tc, *(value for value in map(vars(tc).get, tc.__all__) if inspect.ismodule(value))]
    for module in modules:
        for name in (name for name in module.__all__ if not name.startswith("_")):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value) or getattr(value, "__module__", "").startswith("tercet"):
                methods = inspect.getmembers(value, inspect.isfunction)
                names = {f"{path}.{own}" for own, _ in methods if not own.startswith("_")}
                assert names | {path} <= anchors
    assert {"tercet.sin", "tercet.Array.sum", "tercet.linalg.SVDResult.Vh"} <= anchors


def test_the_reference_guesses_no_default(site):
    page = (site / "reference/kpm/index.html").read_text()
    assert "num_vectors, seed, first_vector" in page
    assert not re.search(r"default:\s*<code>", page)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", params=WIDTHS)
def page(site, request):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    handler = functools.partial(Quiet, directory=site)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as p,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home, foreign = f"http://127.0.0.1:{server.server_port}/", []
        browser = p.chromium.launch(executable_path=chromium)
        page = browser.new_page(
            base_url=home, viewport={"width": WIDTHS[request.param], "height": 800}
        )
        page.route(
            lambda url: not url.startswith(home),
            lambda route: (foreign.append(route.request.url), route.abort()),
        )
        yield page
        browser.close()
        server.shutdown()
    assert not foreign


def test_search_finds_a_method(page):
    page.goto("")
    if (button := page.locator(".md-header__button[for=__search]")).is_visible():
        button.click()
    page.locator("input[name=query]").press_sequentially("hall_conductivity")
    result = page.locator(".md-search-result a[href*='#tercet.tb.Model.hall_conductivity']")
    expect(result).to_be_visible(timeout=60_000)
    result.click()
    expect(page.get_by_text("Return the intrinsic").last).to_be_visible()


def test_a_fraction_is_typeset(page):
    page.goto("tutorials/hall-conductivity/")
    above, below = (
        part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all()
    )
    assert above["y"] + above["height"] <= below["y"]
    assert "\\frac" not in page.inner_text("article")


@pytest.mark.parametrize(
    "name", ["", "gallery/", "performance/", "reference/tb/", "tutorials/poisson/"]
)
def test_a_page_fits_the_window_and_shows_its_figures(page, name):
    page.goto(name)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
