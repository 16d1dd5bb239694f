"""Random actions on every tab, with delayed and dropped requests. A model in Python says what the page must show."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect

import posehub
from pages import IS_BUSY, choose_option, click_button, open_tab, read_state, upload_files, wait_until_idle
from posehub_demo.tabs.arguments import Figure

STEP_COUNT = 60
SNAPSHOT = f"""() => {{
    const readAll = (selector, read) => [...document.querySelectorAll(selector)].map(read);
    const readTile = (frame) => [frame.title, Number(frame.querySelector(".score").textContent)];
    return {{
        is_busy: {IS_BUSY},
        tab: document.querySelector("[aria-selected=true]").textContent,
        query: document.querySelector("#query-photo svg")?.ariaLabel,
        matches: readAll("#results .tiles:not([inert]) .frame", readTile),
        compared: readAll("#compare-results > :not([inert]) .frame", readTile),
        viewed: document.querySelector("dialog .zoomable")?.ariaLabel,
        subjects: readAll("#practice .subject", (panel) => panel.querySelector(".file-name")?.textContent),
        score: document.querySelector("#practice-results .score")?.textContent,
        row_count: readAll("#evaluation .ranking tbody tr", (row) => row).length,
        alerts: readAll("[role=alert] span", (alert) => alert.textContent),
    }};
}}"""


@dataclass(frozen=True)
class HistoryEntry:
    photo: Path
    tab: str = "Search"
    figure: Figure | None = None
    gallery: str = "album"
    matcher: str = "blend"
    part: str = "whole"
    viewed_index: int | None = None


class SimulatedUser:
    """Each `do_` method acts on the page, and makes the same change to the model."""

    def __init__(self, page, app, photos, rng):
        self.page, self.app, self.photos, self.rng = page, app, photos, rng
        self.history, self.subjects, self.is_evaluating, self.tab_visits = [], [None, None], False, Counter()
        self.detect, self.compare = cache(posehub.detect), cache(posehub.compare)
        self.search = cache(self.search)

    @property
    def entry(self):
        return self.history[-1]

    def push(self, **changes):
        self.history.append(replace(self.entry, **changes))

    def change(self, **changes):
        self.history[-1] = replace(self.entry, **changes)

    def list_actions(self):
        if self.entry.viewed_index is not None:
            return [self.do_next_match, self.do_back]
        actions = {
            "Search": [self.do_upload, self.do_part, self.do_gallery, self.do_matcher, self.do_edit, self.do_view],
            "Compare": [self.do_upload, self.do_part, self.do_gallery],
            "Practice": [self.do_subject] * 3,
            "Leaderboard": [self.do_toggle_evaluation] * 2,
        }.get(self.entry.tab, [])
        return [*actions, self.do_tab, self.do_tab, self.do_expire, *[self.do_back] * (len(self.history) > 1)]

    def do_tab(self):
        names = [name for name in self.page.get_by_role("tab").all_inner_texts() if name != self.entry.tab]
        name = min(self.rng.sample(names, len(names)), key=self.tab_visits.__getitem__)
        self.tab_visits[name] += 1
        open_tab(self.page, name)
        self.push(tab=name)

    def do_back(self):
        self.page.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")
        self.history.pop()

    def do_expire(self):
        self.app.sessions.close(read_state(self.page)["sessionId"])

    def do_upload(self):
        upload_files(self.page, photo := self.rng.choice(self.photos), ":is(#query, #compare-picker)")
        self.push(photo=photo, figure=None)

    def do_part(self):
        choose_option(self.page, "Body part", part := self.rng.choice(["whole", "arms"]))
        self.change(part=part)

    def do_gallery(self):
        choose_option(self.page, "Gallery", gallery := self.rng.choice(["album", "videos"]))
        self.change(gallery=gallery)

    def do_matcher(self):
        choose_option(self.page, "Matcher", matcher := self.rng.choice(["blend", "procrustes"]))
        self.change(matcher=matcher)

    def do_edit(self):
        click_button(self.page, "Swap sides")
        figure = Figure(**read_state(self.page)["query"]["figure"])
        (self.change if self.entry.figure else self.push)(figure=figure)

    def do_view(self):
        self.page.locator("#results .tiles:not([inert]) .frame").first.click()
        self.push(viewed_index=0)

    def do_next_match(self):
        click_button(self.page, "Next")
        self.change(viewed_index=(self.entry.viewed_index + 1) % len(self.get_expected_matches()))

    def do_subject(self):
        index, photo = self.rng.randrange(2), self.rng.choice(self.photos)
        upload_files(self.page, photo, ["#attempt", "#reference"][index])
        self.subjects[index] = photo

    def do_toggle_evaluation(self):
        if self.is_evaluating:
            for gallery in "videos", "album":
                choose_option(self.page, "Labelled gallery", gallery)
        else:
            click_button(self.page, "Run all combinations")
        self.is_evaluating = not self.is_evaluating

    def search(self, photo, figure, gallery, matcher, part, top):
        person, poses = figure.to_query() if figure else (self.detect(photo), None)
        matches = self.app.get_gallery(gallery).search(person, None, matcher, top, part=part, poses=poses)
        return [[Path(match.photo).name, pytest.approx(match.score, abs=0.011)] for match in matches]

    def get_expected_matches(self, matcher=None, top=12):
        entry = self.entry
        return self.search(entry.photo, entry.figure, entry.gallery, matcher or entry.matcher, entry.part, top)

    def check_page(self):
        """Whatever the page shows belongs to the current inputs. Only while it is busy may something be absent."""
        shown, entry, expected = self.page.evaluate(SNAPSHOT), self.entry, {}
        assert shown["tab"] == entry.tab and not shown["alerts"]
        if entry.tab == "Search":
            expected = {"query": entry.photo.name, "matches": self.get_expected_matches()}
            if entry.viewed_index is not None:
                expected["viewed"] = expected["matches"][entry.viewed_index][0]
        elif entry.tab == "Compare":
            expected = {"query": entry.photo.name, "compared": self.get_expected_matches("blend", 8)}
        elif entry.tab == "Practice":
            shown |= dict(enumerate(shown["subjects"])) | {"score": shown["score"] and float(shown["score"])}
            expected = {index: photo and photo.name for index, photo in enumerate(self.subjects)}
            expected["score"] = (
                pytest.approx(self.compare(*self.subjects).score, abs=0.011) if all(self.subjects) else None
            )
        elif entry.tab == "Leaderboard" and not (shown["is_busy"] and self.is_evaluating):
            expected = {"row_count": 3 * self.is_evaluating}
        for key, value in expected.items():
            assert shown[key] == value or (shown["is_busy"] and not shown[key]), (key, entry)


@pytest.mark.usefixtures("fast_evaluation")
def test_page_always_shows_results_of_its_current_inputs(open_page, app, shared_photo_directory):
    page, rng = open_page(), random.Random(3)
    open_tab(page, "Compare")
    page.get_by_text("Combinations:").click()
    while (checked := page.locator(".checkbox-grid input:checked")).count() > 1:
        checked.last.click()
    open_tab(page, "Search")
    photos = [shared_photo_directory / name for name in ("raised/2.jpg", "hip/601.jpg", "crossed/103.jpg")]
    upload_files(page, photos[0])
    user = SimulatedUser(page, app, photos, rng)
    user.history.append(HistoryEntry(photos[0]))
    page.evaluate("Object.assign(network, {seed: 7, dropRate: 0.08, maxDelay: 120})")
    performed = Counter()
    for _ in range(STEP_COUNT):
        actions = user.list_actions()
        [action] = rng.choices(actions, [1 if performed[action.__name__] else 20 for action in actions])
        action()
        performed[action.__name__] += 1
        user.check_page()
        if rng.random() < 0.5:
            wait_until_idle(page)
            user.check_page()
    expect(page.locator("#posehub")).not_to_contain_text("Failed to fetch")
    assert set(performed) == {name for name in dir(user) if name.startswith("do_")} and page.evaluate(
        "network.dropCount"
    )
