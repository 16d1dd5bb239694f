import csv
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import posehub
import video_fixtures
from conftest import render_figure
from keypoint_files import arrange_points, build_openpose_frame, write_json
from pages import (
    click_button,
    download_file,
    get_first_match,
    open_tab,
    upload_files,
    wait_until_idle,
)

DROP = """(element, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    element.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def write_arm_raises(path, repetition_count, amplitude):
    """A video in which the left arm rises and falls every 1.6 seconds, by `amplitude` of its range."""
    period = [video_fixtures.render_dance_frame(amplitude * (1 - np.cos(2 * np.pi * index / 8))) for index in range(8)]
    images = [*period * repetition_count, period[0]]
    return video_fixtures.write_test_video(path, images, np.arange(len(images)) / 5)


def test_photos_people_wrong_files_and_live(open_page, shared_photo_directory, tmp_path):
    both = Image.new("RGB", (720, 400), "#eef1f6")
    both.paste(render_figure(602, 400), (0, 0))
    both.paste(render_figure(2, 320), (400, 40))
    both.save(tmp_path / "both.png")
    page = open_page()
    upload_files(page, shared_photo_directory / "raised/2.jpg")
    expect(get_first_match(page)).to_have_attribute("title", "2.jpg")
    get_first_match(page).click()
    click_button(page, "Practise this")
    upload_files(page, tmp_path / "both.png", "#attempt")
    score = page.locator("#practice-results .score")
    expect(page.locator("#practice-results li").first).to_contain_text("arm")
    expect(page.locator("#reference .person")).to_have_count(1)
    expect(page.locator("#attempt .target .bone").first).to_be_attached()
    assert float(score.inner_text()) < 0.5
    click_button(page.locator("#attempt"), "Person 2")
    wait_until_idle(page)
    assert float(score.inner_text()) > 0.7

    page.locator("#reference .panel").evaluate(DROP, ["notes.jpg", list(b"text")])
    expect(page.locator("#reference .note")).to_contain_text("notes.jpg: not an image")
    expect(page.locator(".file-name")).to_have_text(["both.png", "2.jpg"])
    frame = build_openpose_frame(arrange_points(video_fixtures.make_dance_pose(0).to_keypoints(), "body25"))
    content = write_json(tmp_path / "lowered.json", frame).read_bytes()
    page.locator("#reference .panel").evaluate(DROP, ["lowered.json", list(content)])
    expect(page.locator(".file-name")).to_have_text(["both.png", "lowered.json"])
    expect(page.locator("#practice-results li").first).to_contain_text("arm")

    click_button(page, "Go live")
    expect(page.locator("dialog .coach .score")).to_be_visible()
    expect(page.locator("dialog .bone").first).to_be_attached()


def test_video_analysis_comparison_and_playing_reference(open_page, app, tmp_path):
    attempt, reference = write_arm_raises(tmp_path / "a.mp4", 3, 0.6), write_arm_raises(tmp_path / "b.mp4", 2, 1)
    page = open_page()
    open_tab(page, "Practice")
    results = page.locator("#practice-results")
    upload_files(page, attempt, "#attempt")
    expect(results.locator("h2")).to_have_text("3 repetitions")
    expect(page.locator("#attempt .bone").first).to_be_attached()
    assert len(list(csv.DictReader(io.StringIO(download_file(page, "Download CSV").decode("utf-8-sig"))))) > 20

    upload_files(page, reference, "#reference")
    expect(results).to_contain_text("of the reference performed")
    expected = posehub.compare(attempt, reference)
    assert float(results.locator(".score").first.inner_text()) == pytest.approx(expected.score, abs=0.006)
    expect(results.locator(".repetitions tbody tr")).to_have_count(3)
    expect(results.locator(".repetitions")).to_contain_text(expected.repetitions[0].summary[1:])
    page.get_by_label("The frame").fill("0")
    expect(page.locator("#moment h2")).to_contain_text("You at 0:00.0")
    expect(page.locator("#practice img.panel")).to_have_count(2)

    click_button(page, "Go live")
    page.wait_for_function("document.querySelector('#reference-video')?.currentTime > 0", polling=100)
    expect(page.locator("dialog .counter")).to_contain_text("repetition")
