"""How large the explorer's file is, how soon it paints, and how fast it opens a document.

    python -m benchmarks.explorer REPORT.json    # a saved report
    python -m benchmarks.explorer INDEX          # a saved index, which scores the ACL test split
    python -m benchmarks.explorer REPORT.html    # a file that is already written

The peer is the same file with the view taken out: it only parses the data and paints a word.
The exit status is 1 if a target is missed.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser

from genx_metric import Report, analyze
from tests.browser.chromium import chromium
from tests.support import shared_rows

RUNS = 5
OPENED = 100

# A timer set in an animation frame runs once that frame has been painted.
_PROBE = """
window.painted = async (ready) => {
  do await new Promise(requestAnimationFrame); while (!ready());
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
};
window.part = (name) => document.querySelector(".genx-explorer")?.shadowRoot.querySelector(name);
window.opened = () => part(".document[aria-busy=false]") && !part(".pair:empty");
window.firstPaint = painted(() => window.parsed || opened());
"""
# Each page of the list is far from the last, so most documents need a new chunk unpacked.
_OPEN = """async (count) => {
  const order = part("[aria-label='Sort by']");
  order.selectedIndex = 1;
  order.dispatchEvent(new Event("change"));
  const times = [];
  while (times.length < count) {
    part("[data-key=documents-Next]")?.click();
    part("[data-key=documents-Next]")?.click();
    const start = await painted(() => true);
    part(".opener:not([aria-current])").click();
    times.push((await painted(opened)) - start);
  }
  return times;
}"""
_PEER = """<!doctype html><meta charset="utf-8">{data}<p>Ready</p>
<script>window.parsed = JSON.parse(document.getElementById("payload").textContent)</script>"""


def write_page(source: Path, folder: Path) -> Path:
    if source.suffix == ".html":
        return source.resolve()
    if source.is_dir():
        report = analyze(shared_rows("acl/test"), corpus=source)
    else:
        report = Report.load(source)
    start = time.perf_counter()
    report.to_html(folder / "report.html")
    print(f"wrote {len(report.documents):,} documents in {time.perf_counter() - start:.1f} s")
    return folder / "report.html"


def write_peer(page: Path, folder: Path) -> Path:
    [data] = re.findall(r'<script type="application/json".*?</script>', page.read_text("utf-8"))
    (folder / "peer.html").write_text(_PEER.format(data=data), "utf-8")
    return folder / "peer.html"


def visit(browser: Browser, path: Path, opened: int = 0) -> tuple[float, list[float]]:
    """Milliseconds from navigation to the painted page, and from each click to its document."""
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        context.add_init_script(_PROBE)
        page = context.new_page()
        page.goto(path.as_uri())
        return page.evaluate("firstPaint"), page.evaluate(_OPEN, opened) if opened else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="a saved report, a saved index or an HTML report")
    source = parser.parse_args().source
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = write_page(source, Path(folder))
        peer = write_peer(page, Path(folder))
        runs = [(visit(browser, page)[0], visit(browser, peer)[0]) for _ in range(RUNS)]
        opens = visit(browser, page, OPENED)[1]
        megabytes = page.stat().st_size / 1e6

    paint, peer_paint = map(statistics.median, zip(*runs, strict=True))
    results = [
        ("file, MB", megabytes, 25),
        (f"first paint, ms, median of {RUNS}", paint, 2000),
        (f"open a document, ms, median of {OPENED}", statistics.median(opens), 100),
        (f"open a document, ms, slowest of {OPENED}", max(opens), 100),
    ]
    for name, value, target in results:
        print(f"{name:<40}{value:8.1f}  under {target}: {'yes' if value < target else 'NO'}")
    print(f"first paint is {paint / peer_paint:.2f} times the peer's {peer_paint:.0f} ms")
    return int(any(value >= target for _, value, target in results))


if __name__ == "__main__":
    sys.exit(main())
