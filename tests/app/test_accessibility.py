import pytest
from playwright.sync_api import expect

from conftest import ROOT
from pages import (
    click_button,
    get_first_match,
    get_joint_position,
    get_matches,
    open_tab,
    upload_files,
    wait_until_idle,
)

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
PHONE_SIZE = 390, 800


def check_accessibility(page):
    wait_until_idle(page)
    violations = page.evaluate("axe.run('#posehub', {resultTypes: ['violations']})")["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    assert not [(violation["id"], node["html"][:200]) for violation in serious for node in violation["nodes"]]
    assert page.evaluate("document.querySelector('#posehub').scrollWidth") <= page.viewport_size["width"]


@pytest.mark.skipif(not AXE.exists(), reason="needs `npm install`")
@pytest.mark.usefixtures("fast_evaluation")
def test_every_tab_is_accessible_on_a_phone(open_page, shared_photo_directory):
    page = open_page(size=PHONE_SIZE)
    page.add_script_tag(path=AXE)
    expect(get_first_match(page)).to_be_in_viewport()
    assert page.locator(".handle").first.bounding_box()["width"] >= 40
    page.get_by_text("About the methods").click()
    check_accessibility(page)

    get_first_match(page).click()
    check_accessibility(page)
    page.locator("dialog").evaluate("dialog => dialog.scrollTo(0, dialog.scrollHeight)")
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    click_button(page, "Practise this")
    upload_files(page, shared_photo_directory / "hip/601.jpg", "#attempt")
    check_accessibility(page)
    assert page.locator("#attempt .panel").bounding_box()["width"] > 340

    page.evaluate("document.body.classList.add('dark')")
    open_tab(page, "Compare")
    check_accessibility(page)
    expect(page.locator("#compare .frame").first).to_be_in_viewport()

    open_tab(page, "Leaderboard")
    click_button(page, "Run all combinations")
    check_accessibility(page)
    table = page.locator("#evaluation .ranking")
    click_button(table, "mAP")
    scroll_position = table.evaluate("table => table.scrollLeft")
    click_button(table, "mAP")
    assert table.evaluate("table => table.scrollLeft") == scroll_position > 0
    assert table.locator("thead th").first.bounding_box()["x"] >= 0


def test_keyboard_alone_poses_the_figure_and_opens_a_match(open_page):
    page = open_page()

    def count_tab_stops(selector):
        for count in range(1, 40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return count
        pytest.fail(f"{selector} cannot be reached")

    assert count_tab_stops(".skip") <= 3
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(get_matches(page).nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("dialog .zoomable")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog")).to_contain_text("3 of 12")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    expect(get_matches(page).nth(1)).to_be_focused()

    page.get_by_role("tab", name="Search").focus()
    count_tab_stops("#figure .scene")
    page.keyboard.press("Enter")
    joint = page.locator(".handle.active").get_attribute("data-joint")
    _, before = get_joint_position(page, joint)
    for _ in range(4):
        page.keyboard.press("ArrowUp")
    assert get_joint_position(page, joint)[1] < before - 15
    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
