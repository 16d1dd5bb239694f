import csv
import io
import json
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from conftest import render_figure, start_http_server
from pages import (
    MARKUP,
    choose_option,
    click_button,
    download_file,
    drag_joint,
    get_first_match,
    get_joint_position,
    get_matches,
    upload_files,
    wait_until_idle,
)
from posehub import geometry, skeleton, synthetic
from posehub.sources import urls
from posehub_demo.tabs.arguments import Camera

PASTE = """bytes => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
    document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
}"""


def read_view_box(locator):
    return np.array(locator.get_attribute("viewBox").split(), float)


def test_first_screen_methods_and_settings(open_page, app, monkeypatch):
    page = open_page()
    query_name = page.locator("#query-photo svg").get_attribute("aria-label")
    expect(get_first_match(page)).to_have_attribute("title", query_name)  # it opens on one of the gallery's photos
    for locator in page.get_by_label("Lifter", exact=True), page.get_by_text("A score is"), get_first_match(page):
        expect(locator).to_be_in_viewport()
    expect(page.locator("#results .tile b", has_text=MARKUP)).to_have_count(4)
    table = csv.DictReader(io.StringIO(download_file(page, "Download CSV").decode("utf-8-sig")))
    assert f"'{MARKUP}" in {row["label"] for row in table}

    click_button(page, "Example 2")
    expect(page.locator("#stage-times")).to_contain_text("Detection")
    scores = page.locator("#results .tiles:not([inert]) .score")
    default_scores = scores.all_inner_texts()
    monkeypatch.setattr(app.detector, "detect", None)  # nothing below may detect again
    choose_option(page, "Matcher", "icp")
    wait_until_idle(page)
    initial_scores = scores.all_inner_texts()
    page.get_by_text("About the methods").click()
    expect(page.locator("#settings")).to_contain_text("finds people's joints")
    page.get_by_label("icp: rigid", exact=True).click()
    wait_until_idle(page)
    assert default_scores != initial_scores != scores.all_inner_texts()
    click_button(page, "Reset icp: rigid")
    expect(scores).to_have_text(initial_scores)

    request_count = page.evaluate("network.actions.length")
    page.get_by_label("dino: threshold", exact=True).fill("")
    page.get_by_label("Gallery", exact=True).focus()
    page.get_by_label("Body part").focus()
    assert page.evaluate("network.actions.length") == request_count

    choose_option(page, "Lifter", "none")
    expect(page.get_by_label("Camera", exact=True)).to_be_disabled()
    expect(page.locator("#options")).to_contain_text("gives no 3D")
    expect(page.get_by_label("Matcher", exact=True)).not_to_have_value("icp")
    expect(get_matches(page)).to_have_count(12)


def test_choosing_a_person_and_viewing_the_match(open_page, tmp_path):
    both = Image.new("RGB", (720, 400), "#eef1f6")
    both.paste(render_figure(602, 400), (0, 0))
    both.paste(render_figure(3, 280), (420, 80))
    both.save(path := tmp_path / "both.png")
    page = open_page()
    upload_files(page, path)
    expect(get_first_match(page)).to_have_attribute("title", "602.jpg")
    click_button(page, "Person 2")
    expect(get_first_match(page)).to_have_attribute("title", "3.jpg")

    upload_files(page, path, "#own-photos")
    expect(get_matches(page)).to_have_count(1)
    get_first_match(page).click()
    photo = page.locator("dialog .zoomable")
    left, _, width, _ = read_view_box(photo)
    assert left > 420 and width < 300
    expect(page.locator("dialog .mark")).to_be_visible()
    click_button(page, "Zoom in")
    assert read_view_box(photo)[2] == pytest.approx(width / 1.5)
    click_button(page, "Whole photo")
    assert read_view_box(photo).tolist() == [0, 0, 720, 400]
    click_button(page, "Skeleton")
    expect(page.locator("dialog .bone").first).to_be_attached()


def download_joints(page):
    points = json.loads(download_file(page, "OpenPose JSON"))["people"][0]["pose_keypoints_2d"]
    return np.reshape(points, (18, 3))[:, :2]


def capture_figure(page):
    png = page.screenshot(clip=page.locator("#figure .scene").bounding_box())
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)


def test_posing_the_figure(open_page):
    page = open_page()
    assert page.locator("#figure .scene").bounding_box()["height"] == pytest.approx(
        page.locator("#query-photo .panel").bounding_box()["height"], abs=1
    )
    click_button(page, "Pose a figure")
    page.locator("summary", has_text="Save").click()
    (head_x, head_y), before = get_joint_position(page, "head_top"), capture_figure(page)
    assert len(np.unique(before.reshape(-1, 3) // 8, axis=0)) > 150  # shaded, not flat

    wrist_x, wrist_y = get_joint_position(page, "left_wrist")
    page.mouse.move(wrist_x, wrist_y)
    page.mouse.down()
    assert (np.abs(capture_figure(page) - before).max(-1) > 40).mean() < 0.005  # only the handle changes
    page.mouse.move(head_x + 70, head_y, steps=3)
    during = capture_figure(page)
    assert 0.005 < (np.abs(during - before).max(-1) > 40).mean() < 0.08 and (during.max(-1) < 40).mean() < 0.001
    assert get_joint_position(page, "left_wrist") == pytest.approx((head_x + 70, head_y), abs=4)
    page.mouse.up()

    right_y, left_y = download_joints(page)[[4, 7], 1]
    assert left_y < right_y - 200
    click_button(page, "Swap sides")
    assert download_joints(page)[[7, 4], 1] == pytest.approx([right_y, left_y], abs=2)
    head_x, head_y = get_joint_position(page, "head_top")
    drag_joint(page, "left_wrist", head_x + 70, head_y)
    expect(get_first_match(page).locator("img")).to_have_attribute("alt", "raised")
    click_button(page, "Undo")
    from_front = download_joints(page)
    assert from_front[7, 1] == pytest.approx(right_y, abs=2)
    click_button(page, "Side")
    assert np.ptp(download_joints(page)[[2, 5], 0]) < 0.2 * np.ptp(from_front[[2, 5], 0])
    assert download_file(page, "3D figure")[:4] == b"glTF" and download_file(page, "OpenPose picture")[1:4] == b"PNG"
    check_bone_lengths_are_preserved(page)


def check_bone_lengths_are_preserved(page):
    def call(module, function, *arguments):
        return page.evaluate(
            f"a => import('/posehub/static/body/{module}.js').then(m => m.{function}(...a))", arguments
        )

    axes = call("camera", "getScreenAxes", {"yaw": 0.7, "pitch": 0.3})
    np.testing.assert_allclose(axes, Camera(yaw=0.7, pitch=0.3).to_matrix().T, atol=1e-9)
    pose, rng, move_count = geometry.canonical(synthetic.get_example_pose(6).pose), np.random.default_rng(0), 0
    links = np.array([*skeleton.LIMBS, skeleton.SHOULDERS, skeleton.HIPS, (17, 18)])

    def measure_bones(pose):
        spine = pose[skeleton.SHOULDERS].mean(0) - pose[skeleton.HIPS].mean(0)
        return np.linalg.norm([*(pose[links[:, 0]] - pose[links[:, 1]]), spine], axis=1)

    for joint in rng.integers(5, 19, 60).tolist():
        target = (pose[joint] + rng.normal(0, 0.1, 3)).tolist()
        if moved := call("posing", "moveJoint", pose.tolist(), joint, target, [0, 0, 1]):
            np.testing.assert_allclose(measure_bones(np.array(moved)), measure_bones(pose), atol=1e-4)
            pose, move_count = np.array(moved), move_count + 1
    assert move_count > 40


def test_paste_webcam_and_refused_inputs(open_page, shared_photo_directory, tmp_path, monkeypatch):
    page = open_page()
    page.evaluate(PASTE, list((shared_photo_directory / "raised/3.jpg").read_bytes()))
    expect(page.locator("#query-photo svg")).to_have_attribute("aria-label", "image.png")
    expect(get_first_match(page)).to_have_attribute("title", "3.jpg")
    Image.new("RGB", (300, 200), "tan").save(wall := tmp_path / "wall.png")
    (broken := tmp_path / "broken.jpg").write_bytes(b"not a photo")
    for path, expected in (wall, "Nobody was found in wall.png"), (broken, "broken.jpg: not an image"):
        upload_files(page, path)
        expect(page.locator("#results")).to_contain_text(expected)
        expect(page.locator("#results .tile")).to_have_count(0)
    click_button(page, "Webcam")
    expect(page.locator("#query-photo svg")).to_have_attribute("aria-label", "webcam.jpg")
    with start_http_server(BaseHTTPRequestHandler) as broken_url:
        monkeypatch.setattr(urls, "UNSPLASH_LIST", broken_url)
        choose_option(page, "Gallery", "unsplash")
        expect(page.locator("#results")).to_contain_text("not available")


def test_video_as_query_and_match_and_live_search(open_page, dance_video):
    page = open_page()
    choose_option(page, "Gallery", "videos")
    upload_files(page, dance_video)
    expect(page.locator("#query-photo")).to_contain_text("At 0:02.0")
    page.locator("#query-photo input").fill("0.5")
    expect(get_first_match(page).locator(".time")).to_contain_text("0:00")

    get_first_match(page).click()
    page.evaluate("network.heldAction = 'play_match'")
    page.get_by_role("button", name="Play from 0:00").click()
    page.wait_for_function("network.heldReplies.length")
    click_button(page, "Next")
    page.evaluate("network.release()")
    wait_until_idle(page)
    expect(page.locator("dialog video")).to_have_count(0)
    page.get_by_role("button", name="Play from").click()
    page.wait_for_function("document.querySelector('dialog video')?.currentTime > 0", polling=100)
    was_flipped = "flipped" in page.locator("dialog video").get_attribute("class")
    click_button(page, "Flip")
    assert ("flipped" in page.locator("dialog video").get_attribute("class")) != was_flipped
    click_button(page, "Close")

    click_button(page, "Go live")
    expect(page.locator("dialog .tile .time").first).to_be_visible()
    click_button(page, "Close")
