import io

import numpy as np
from PIL import Image, ImageOps

import posehub
from posehub.formats.thumbnails import create_thumbnail, draw_stick_figure, encode_thumbnail
from posehub.gallery.thumbnail_analysis import analyze_thumbnails
from posehub.retrieval import copies
from posehub.retrieval.copies import compute_edge_descriptors, correlate_edges, find_originals
from posehub.synthetic import builtin_gallery


def load_figures(take, count):
    readings = builtin_gallery.load_keypoints()
    names = [name for name in readings if name.startswith(f"{take}/camera_1/")][:count]
    return [(posehub.read_photo(builtin_gallery.read_image(name)).image, readings[name]) for name in names]


def group_thumbnails(thumbnails, people):
    _, signatures = analyze_thumbnails(thumbnails, people)
    return find_originals(signatures, lambda indices: [thumbnails[index] for index in indices]).tolist()


def group_pictures(pictures_and_people):
    """Each detection is jittered, as it is for a real copy."""
    rng, thumbnails, people = np.random.default_rng(0), [], []
    for image, person in pictures_and_people:
        jitter = 0.006 * image.height
        person = posehub.Keypoints(
            person.xy + rng.normal(0, jitter / 2, (19, 2)), person.seen, person.box + rng.normal(0, jitter, 4)
        )
        thumbnails.append(create_thumbnail(posehub.Photo(image), person))
        people.append(person)
    return group_thumbnails(thumbnails, posehub.Keypoints.join(people))


def test_edited_copies_share_an_original():
    (image, person), other = load_figures("one_hand_on_hip", 2)
    image.save(compressed := io.BytesIO(), "JPEG", quality=25)
    edited = [
        (image.reduce(2), person.scale_and_translate(0.5)),
        (Image.open(compressed), person),
        (ImageOps.mirror(image), person.mirrored().scale_and_translate(shift=(image.width, 0))),
        (image.convert("L").convert("RGB"), person),
        (image.crop((60, 10, 480, 500)), person.scale_and_translate(shift=(-60, -10))),
    ]
    assert group_pictures([other, (image, person), *edited]) == [0, 1, 1, 1, 1, 1, 1]


def test_different_people_in_one_pose_and_studio_are_distinct():
    assert group_pictures(load_figures("crossed_arms", 20)) == list(range(20))


def test_local_change_before_the_same_background_is_distinct():
    [(image, person)] = load_figures("crossed_arms", 1)
    texture = np.random.default_rng(0).integers(0, 255, (12, 12, 3), np.uint8)
    background = Image.fromarray(texture).resize(image.size, Image.Resampling.BICUBIC)
    changed = background.copy()
    changed.paste(image.crop((220, 150, 290, 220)), (220, 150))
    assert group_pictures([(background, person), (changed, person), (background, person)]) == [0, 1, 0]


def test_stick_figures_are_never_copies():
    [(_, person)] = load_figures("crossed_arms", 1)
    assert group_thumbnails([draw_stick_figure(person)] * 2, person[[0, 0]]) == [0, 1]


def test_corrupt_thumbnails_are_never_copies():
    [(image, person)] = load_figures("crossed_arms", 1)
    image = image.reduce(2)
    unmappable = encode_thumbnail(image, np.nan, np.zeros(2))
    assert group_thumbnails([b"", b"", b"\xff\xd8\xff", unmappable, unmappable], person[[0] * 5]) == [0, 1, 2, 3, 4]


def test_copies_are_found_across_verification_batches(monkeypatch):
    monkeypatch.setattr(copies, "COARSE_BATCH_SIZE", 3)
    monkeypatch.setattr(copies, "FINE_BATCH_SIZE", 2)
    assert group_pictures(load_figures("crossed_arms", 4) * 3) == [0, 1, 2, 3] * 3


def test_edge_descriptors_recognize_a_mirror_image():
    [(image, _)] = load_figures("one_hand_on_hip", 1)
    thumbnails = [encode_thumbnail(version, 1, np.zeros(2)) for version in (image, ImageOps.mirror(image))]
    descriptors = compute_edge_descriptors(thumbnails)
    correlations, is_mirrored = correlate_edges(descriptors, descriptors)
    assert correlations.min() > 0.99 and is_mirrored.tolist() == [[False, True], [True, False]]
