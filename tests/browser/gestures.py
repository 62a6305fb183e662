"""What a reader does to the view, and what they then see."""

from playwright.sync_api import expect

from tests.browser import firefox

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


def listed_ids(view):
    return view.locator(".list .opener .id")


def open_id(view):
    return view.locator(".document h2 .id")


def open_document(view, name):
    listed_ids(view).get_by_text(name, exact=True).first.click()
    expect(open_id(view)).to_have_text(name)
    expect(view.locator(".document")).to_have_attribute("aria-busy", "false")


def in_sentences(view):
    """Switch from the side-by-side view to the sentences. The choice holds for later documents."""
    view.get_by_role("button", name="Sentences", exact=True).click()
    expect(view.locator(".sentence.chosen")).to_have_count(1)
    return view


def point_in(locator, across=0.5, down=0.5):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(locator, start, end):
    """Drag between two places, each given as shares of the element's width and height."""
    mouse = locator.page.mouse
    mouse.move(*point_in(locator, *start))
    mouse.down()
    mouse.move(*point_in(locator, *end), steps=2)
    mouse.up()


def tap(locator):
    """In Firefox, Playwright's tap presses nothing."""
    (locator.click if firefox.IS_CHOSEN else locator.tap)()


def save_download(button, path):
    """Press a button, and move the file that it gives to `path`."""
    if firefox.IS_CHOSEN:
        button.click()
        firefox.move_download(button.page.context.browser, path)
    else:
        with button.page.expect_download() as started:
            button.click()
        started.value.save_as(path)
    return path


def overflow(view):
    """By how many pixels the view is wider than its place."""
    return view.locator(".frame").evaluate("frame => frame.scrollWidth - frame.clientWidth")
