from PIL import Image
from playwright.sync_api import expect

from conftest import render_figure
from pages import (
    ActionClient,
    build_search,
    choose_option,
    click_button,
    get_first_match,
    get_matches,
    open_tab,
    upload_files,
    wait_until_idle,
)


def test_words_alone_with_a_pose_and_by_view(open_page, app):
    page = open_page()
    text_input = page.get_by_label("Describe a pose")
    text_input.fill("both arms raised, <b>red dress</b>")
    text_input.press("Enter")
    expect(page.locator(".phrases .high")).to_have_text(["both arms raised"])
    expect(page.locator(".phrases")).to_contain_text("red dress")
    expect(get_first_match(page).locator("img")).to_have_attribute("alt", "raised")
    expect(page.get_by_label("Body part")).to_be_disabled()
    get_first_match(page).click()
    expect(page.locator("dialog .scene")).to_be_visible()
    expect(page.locator("dialog")).not_to_contain_text("your query")
    click_button(page, "Search from this")
    expect(text_input).to_have_value("")
    expect(page.locator("#description")).to_contain_text("arms")

    text_input.fill("arms crossed")
    click_button(page, "With this pose")
    expect(page.locator(".phrases .high")).to_have_text(["arms crossed"])
    expect(page.locator("#query-photo svg")).to_be_visible()
    expect(get_first_match(page).locator("img")).not_to_have_attribute("alt", "raised")
    page.go_back()
    expect(text_input).to_have_value("")

    choose_option(page, "Camera", "front")
    wait_until_idle(page)
    expected = app.get_gallery("album").search(render_figure(2), view="front")
    assert 0 < get_matches(page).count() == len(expected) < 12


def test_explore_shows_groups_and_copies_and_a_click_searches(open_page, shared_photo_directory, tmp_path):
    photos = sorted(shared_photo_directory.glob("*/*[12].jpg"))
    Image.open(shared_photo_directory / "raised/2.jpg").save(copy := tmp_path / "copy.jpg", quality=60)
    page = open_page()
    upload_files(page, [*photos, copy], "#own-photos")
    expect(page.locator("#own-photos")).to_contain_text("7 photos")
    expect(get_matches(page)).to_have_count(6)
    expect(page.locator("#results")).to_contain_text("+ 1 copy")
    page.get_by_label("List copies separately").check()
    expect(get_matches(page)).to_have_count(7)

    open_tab(page, "Explore")
    expect(page.locator("#copies")).to_contain_text("copy.jpg")
    page.locator(".cluster [aria-expanded]").first.click()
    expect(page.locator(".cluster .people img").first).to_be_visible()
    page.locator("#pose-map").click(position={"x": 5, "y": 5})
    expect(page.locator("#query-photo svg")).to_be_visible()
    page.go_back()
    page.get_by_role("button", name="Search with 601.jpg").first.click()
    expect(get_first_match(page)).to_have_attribute("title", "601.jpg")


def test_pair_search_marks_both_people(app_url, tmp_path, server_errors):
    both = Image.new("RGB", (640, 400), "#eef1f6")
    both.paste(render_figure(602, 400).crop((60, 0, 340, 400)), (40, 0))
    both.paste(render_figure(3, 400).crop((60, 0, 340, 400)), (300, 0))
    both.save(path := tmp_path / "both.png")
    render_figure(602).save(tmp_path / "alone.png")
    client = ActionClient(app_url)
    client.change_gallery("my photos", path, tmp_path / "alone.png")
    search = build_search(client.upload(path), "my photos", pair=True, person=1)
    [match] = client.run("show_matches", **search)["matches"]
    details = client.run("show_match", search=search, match_id=match["id"])
    assert (match["name"], match["person"]) == ("both.png", 1) and details["partner"]["box"] != details["person"]["box"]
