import json
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from pages import (
    FAST_COMBINATIONS,
    choose_option,
    click_button,
    download_file,
    get_first_match,
    open_tab,
    upload_files,
    wait_until,
    wait_until_idle,
)
from posehub.evaluation import benchmark
from posehub_demo.sessions import session
from posehub_demo.tabs import evaluation


def test_compare_marks_matches_only_for_a_chosen_class(open_page, shared_photo_directory):
    page = open_page()
    open_tab(page, "Compare")
    upload_files(page, shared_photo_directory / "raised/2.jpg", "#compare-picker")
    wait_until_idle(page)
    results = page.locator("#compare-results")
    expect(results.locator(".tile")).to_have_count(32)
    expect(results.locator(".agreement").first).to_have_text("4 agree")
    expect(results).not_to_contain_text("right")
    page.get_by_label("The query's class").select_option("raised")
    expect(results.locator("h3").first).to_contain_text("4 of 8 right")
    results.locator(".frame").nth(8).click()
    expect(page.locator("dialog .zoomable")).to_have_attribute("aria-label", "2.jpg")
    click_button(page, "Close")
    expect(page.locator("dialog")).to_have_count(0)
    choose_option(page, "Camera", "same")
    expect(results.locator("section", has_text="none + poem")).to_contain_text("needs 3D")
    open_tab(page, "Search")
    expect(get_first_match(page)).to_have_attribute("title", "2.jpg")


def test_benchmark_opens_full_and_takes_result_files(open_page, tmp_path):
    runs = benchmark.load_builtin_runs()
    benchmark.save_runs(runs[:1], tmp_path / "mine.json")
    (tmp_path / "other.json").write_text("{}")
    page = open_page()
    open_tab(page, "Leaderboard")
    section = page.locator("#benchmark")
    leaderboard = benchmark.build_leaderboard(runs)
    best, column = leaderboard.rows[0], leaderboard.columns[0]
    expect(section.locator("tbody tr")).to_have_count(len(runs))
    expect(section.locator("tbody td").first).to_contain_text(column.format(best.scores[column.key].value))
    upload_files(page, [tmp_path / "other.json", tmp_path / "mine.json"], "#benchmark")
    expect(section.locator(".note")).to_contain_text("other.json")
    expect(section.locator("tbody th", has_text="(added)")).to_have_count(1)
    assert len(json.loads(download_file(section, "Download JSON"))) == len(runs) + 1
    click_button(section, "Remove mine.json")
    expect(section.locator("tbody tr")).to_have_count(len(runs))


@pytest.mark.usefixtures("fast_evaluation")
def test_leaderboard_of_a_zip(open_page, shared_photo_directory, tmp_path):
    for name, pattern in ("first.zip", "*/*4.jpg"), ("second.zip", "*/*[123].jpg"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for photo in shared_photo_directory.glob(pattern):
                archive.write(
                    photo, photo.relative_to(shared_photo_directory) if photo.stem != "1" else "hip/misfiled.jpg"
                )
    page = open_page()
    open_tab(page, "Leaderboard")
    section = page.locator("#evaluation")
    page.evaluate("network.heldAction = 'change_gallery'")
    upload_files(page, tmp_path / "first.zip", "#evaluation")
    upload_files(page, tmp_path / "second.zip", "#evaluation")
    page.evaluate("network.release()")
    expect(section).to_contain_text("second.zip: 9 photos")
    section.locator("button[title='hip → raised']").click()
    expect(section.locator("img[alt='misfiled.jpg']")).to_be_visible()

    page.get_by_label("Labelled gallery").click()
    page.keyboard.press("Escape")
    click_button(section, "Combination")
    expect(section.locator(".ranking tbody th")).to_have_text(
        ["mdn + blend (default)", "mdn + interjoint", "mdn + procrustes"]
    )
    click_button(section, "mdn + procrustes")
    expect(page.locator("#cell-photos")).to_have_count(0)
    rows = json.loads(download_file(section, "Download JSON"))
    assert [(row["lifter"], row["matcher"]) for row in rows] == FAST_COMBINATIONS


@pytest.mark.usefixtures("fast_evaluation")
def test_evaluations_take_turns_and_end_by_stop_or_with_their_page(open_page, monkeypatch):
    running = set()

    def evaluate_forever(gallery, pairs, progress):
        running.add(threading.current_thread())
        try:
            while not threading.Event().wait(0.05):
                progress("Evaluating", 0, 0)
        finally:
            running.remove(threading.current_thread())

    monkeypatch.setitem(evaluation.EVALUATORS, "cameras", evaluate_forever)
    monkeypatch.setattr(session, "RELOAD_GRACE_SECONDS", 0)
    first, second = open_page(), open_page()
    for page, expected in (first, "Evaluating: 0 of 3"), (second, "number 1 in the queue"):
        open_tab(page, "Leaderboard")
        choose_option(page, "Test", "cameras")
        click_button(page, "Run all combinations")
        expect(page.locator("#evaluation")).to_contain_text(expected)
    click_button(first, "Stop")
    expect(first.locator("#evaluation")).to_contain_text("Stopped")
    expect(second.locator("#evaluation")).to_contain_text("Evaluating")
    second.goto("about:blank")
    wait_until(lambda: not running)
