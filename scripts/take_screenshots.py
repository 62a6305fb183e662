"""Takes the manual's screenshots of the demo, with the Chromium on PATH.

python -m scripts.take_screenshots
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Browser, Locator, expect

from genx_metric import analyze, cli, demo
from tests.browser.chromium import chromium
from tests.browser.gestures import open_document

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def open_page(browser: Browser, file: Path, height: int) -> Locator:
    page = browser.new_page(viewport={"width": 1360, "height": height}, device_scale_factor=1.25)
    page.goto(file.as_uri())
    view = page.locator(".genx-explorer")
    expect(view.locator(".document, .open-pair")).to_have_attribute("aria-busy", "false")
    return view


def save(view: Locator, name: str) -> None:
    """Save the top of the page with 256 colours, to keep the file small."""
    view.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    view.page.mouse.move(0, 0)
    image = Image.open(BytesIO(view.page.screenshot(animations="disabled"))).convert("RGB")
    small = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(IMAGES / name, optimize=True)


def main() -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        copies, leaks = Path(folder, "copies.html"), Path(folder, "leaks.html")
        report = analyze(demo.PREDICTIONS, corpus=demo.CORPUS, baseline=demo.HELD_OUT)
        report.to_html(copies, max_rate=0.01)
        view = open_page(browser, copies, 1000)
        search = view.get_by_label("Search texts and ids")
        search.fill("collaged-4")
        open_document(view, "collaged-4")
        search.fill("")
        save(view, "explorer.png")

        cli.main(["demo", "leaks", "--html", str(leaks)])
        save(open_page(browser, leaks, 820), "review.png")


if __name__ == "__main__":
    main()
