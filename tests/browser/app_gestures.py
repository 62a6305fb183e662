"""What a visitor does to the app's form."""

from playwright.sync_api import expect


def visit(page, app):
    page.goto(app.url)
    view = page.locator(".genx-explorer")
    expect(view).to_have_attribute("data-state", "ready")
    return view


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def choose(place, menu, option):
    box = place.get_by_role("combobox", name=menu)
    box.click()
    place.get_by_role("option", name=option).first.click()
    box.blur()
    expect(place.get_by_role("listbox")).to_have_count(0)


def open_form(page, tab="Score a set"):
    """Open a tab and the options, and choose the fastest encoder."""
    open_tab(page, tab)
    page.locator("#options > button").click()
    choose(page, "Encoder", "TF-IDF")


def paste(page, **texts):
    for role, text in texts.items():
        page.get_by_label(f"Paste the {role.replace('_', ' ')}").fill(text)


def upload(page, role, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.locator(f"#{role} input[type=file]").set_input_files(file)


def download(page, kind, folder):
    with page.expect_download() as started:
        page.locator(".downloads").get_by_role("button", name=kind, exact=True).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def title(page):
    return page.locator(".result-title")
