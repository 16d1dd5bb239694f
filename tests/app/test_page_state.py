"""The page keeps a user's work through lost connections, slow replies, reloads, expiry and Back."""

from playwright.sync_api import expect

from pages import (
    choose_option,
    click_button,
    download_file,
    drag_joint,
    get_first_match,
    get_joint_position,
    get_matches,
    read_state,
    upload_files,
    wait_until,
    wait_until_idle,
)


def list_match_ids(page):
    wait_until_idle(page)
    return page.locator("#results .tile").evaluate_all("tiles => tiles.map(tile => tile.dataset.match)")


def test_work_survives_lost_connection_reload_and_expiry(open_page, app, shared_photo_directory):
    page = open_page()
    upload_files(page, [shared_photo_directory / "hip/601.jpg", shared_photo_directory / "raised/2.jpg"], "#own-photos")
    upload_files(page, shared_photo_directory / "raised/3.jpg")
    expect(get_matches(page)).to_have_count(2)

    page.context.set_offline(True)
    choose_option(page, "Body part", "arms")
    expect(page.locator("#notices")).to_contain_text("cannot be reached")
    expect(get_matches(page)).to_have_count(0)
    page.context.set_offline(False)
    expect(get_first_match(page)).to_have_attribute("title", "2.jpg")
    expect(page.locator("#notices")).to_be_empty()

    page.reload()
    expect(get_matches(page)).to_have_count(2)
    expect(page.locator("#own-photos")).to_contain_text("2 photos")
    expect(page.get_by_label("Body part")).to_have_value("arms")
    expect(page.locator("#query-photo svg")).to_have_attribute("aria-label", "3.jpg")

    session_id = read_state(page)["sessionId"]
    directory = app.sessions.find(session_id).directory
    app.sessions.close(session_id)
    wait_until(lambda: not directory.exists())
    choose_option(page, "Body part", "whole")
    expect(page.locator("#notices")).to_contain_text("The photos that you added were deleted")
    expect(get_matches(page)).to_have_count(12)
    expect(get_first_match(page)).to_have_attribute("title", "3.jpg")
    expect(page.locator("#own-photos")).not_to_contain_text("2 photos")

    app.sessions.close(session_id)
    assert b"3.jpg" in download_file(page, "Download JSON")
    app.sessions.close(session_id)
    get_matches(page).nth(1).click()
    expect(page.locator("dialog .zoomable")).to_have_attribute(
        "aria-label", get_matches(page).nth(1).get_attribute("title")
    )


def test_slow_replies_lose_no_edit(open_page):
    page = open_page()
    click_button(page, "Pose a figure")
    wait_until_idle(page)
    page.evaluate("network.heldAction = 'show_matches'")
    for count, (joint, offset) in enumerate([("left_wrist", 70), ("right_wrist", -70)], 1):
        head_x, head_y = get_joint_position(page, "head_top")
        drag_joint(page, joint, head_x + offset, head_y)
        page.wait_for_function(f"network.heldReplies.length >= {count}")
    figure = read_state(page)["query"]["figure"]
    click_button(page, "Side")
    page.evaluate("network.release()")
    expect(get_first_match(page).locator("img")).to_have_attribute("alt", "raised")
    state = read_state(page)
    assert state["query"]["figure"] == figure == state["resources"]["search"]["request"]["arguments"]["figure"]
    assert max(figure["pose"][9][1], figure["pose"][10][1]) < figure["pose"][17][1]


def test_back_restores_query_options_results_and_scroll_position(open_page):
    page = open_page()
    choose_option(page, "Gallery", "figures")
    choose_option(page, "Body part", "upper")
    for count in 24, 36:
        wait_until_idle(page)
        click_button(page, "More results")
        expect(get_matches(page)).to_have_count(count)
    expected = list_match_ids(page)
    for index, go_back in (30, lambda: click_button(page, "Back")), (20, page.go_back):
        get_matches(page).nth(index).click()
        scroll_position = page.evaluate("scrollY")
        assert scroll_position > 300
        click_button(page, "Search from this")
        expect(get_matches(page)).to_have_count(12)
        assert list_match_ids(page)[0] == expected[index]
        choose_option(page, "Body part", "whole")
        go_back()
        expect(get_matches(page)).to_have_count(36)
        expect(page.get_by_label("Body part")).to_have_value("upper")
        assert list_match_ids(page) == expected and page.evaluate("scrollY") == scroll_position
    get_matches(page).nth(20).click()
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
