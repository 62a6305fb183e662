"""A browser, and the hosts that the view is tested in.

A host is a fixture named `NAME_host`, with its NAME in `HOSTS`. It gives a function
`show(page, reports)` that leaves `page` displaying the named reports. A test that asks for
`explore` runs in the file, and in every host if it is marked `in_every_host`.
"""

import pytest
from playwright.sync_api import expect

from genx_metric.explorer.app import serve
from genx_metric.explorer.app.jobs import Result
from genx_metric.render import write_html
from tests.browser.chromium import chromium
from tests.browser.firefox import IS_CHOSEN, firefox
from tests.explorer.samples import known_report

HOSTS = ["file", "app"]

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running, which must not outlive the tests that need it.
    with firefox() if IS_CHOSEN else chromium() as running:
        yield running


@pytest.fixture
def new_page(browser):
    """Opens pages with Playwright's context options. An uncaught error or alert fails the test."""
    contexts, problems = [], []

    def open_page(**options):
        options.setdefault("viewport", {"width": 1440, "height": 1300})
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def file_host(tmp_path):
    def show(page, reports, **options):
        write_html(reports, tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())

    return show


@pytest.fixture(scope="module")
def app_host():
    with serve({"predictions": known_report()}) as app:

        def show(page, reports):
            app.service.opening = Result(reports, "Reports under test")
            page.goto(app.url)

        yield show


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("in_every_host"):
        metafunc.parametrize("explore", HOSTS, indirect=True)


@pytest.fixture
def explore(request, new_page):
    """Shows a report, or several named ones, and gives the locator of the view.

    `written` are the options of `write_html`.
    """
    show = request.getfixturevalue(f"{getattr(request, 'param', HOSTS[0])}_host")

    def open_view(reports, written=(), **page_options):
        page = new_page(**page_options)
        named = reports if isinstance(reports, dict) else {"predictions": reports}
        show(page, named, **dict(written))
        view = page.locator(".genx-explorer")
        expect(view.locator(".document, .open-pair")).to_have_attribute("aria-busy", "false")
        return view

    return open_view
