"""The colours in which tools draw OpenPose skeletons. A hue is a step of 20 degrees from red, from 0 to 17."""

from dataclasses import dataclass

from posehub.formats.layouts import LAYOUTS

HUE_COUNT = 18
Link = tuple[int, int]
# Each link leads away from the root, and follows the one that it hangs from. The last five are the head's.
OPENPOSE_18_LINKS = [(1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10), (1, 11), (11, 12)]
OPENPOSE_18_LINKS += [(12, 13), (1, 0), (0, 14), (14, 16), (0, 15), (15, 17)]
_BODY_25_LINKS = [(1, 8), (1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (8, 9), (9, 10), (10, 11), (8, 12), (12, 13)]
_BODY_25_LINKS += [(13, 14), (1, 0), (0, 15), (15, 17), (0, 16), (16, 18)]


@dataclass(frozen=True)
class Palette:
    """A tree of `links` between the points named `joints`, with the hue of each point's dot and of each link."""

    joints: tuple[str, ...]
    links: list[Link]
    dot_hues: list[int]
    link_hues: list[int]


def _define_openpose_palette(layout: str, links: list[Link], dot_hues: list[int]) -> Palette:
    """OpenPose draws a link in the colour of the point that it leads to; see its poseParametersRender.hpp."""
    return Palette(LAYOUTS[layout].joints, links, dot_hues, [dot_hues[end] for _, end in links])


def _define_controlnet_palette(hues: list[int]) -> Palette:
    """ControlNet gives the nth point and the nth link the nth colour."""
    return Palette(LAYOUTS["openpose18"].joints, OPENPOSE_18_LINKS, hues, hues[: len(OPENPOSE_18_LINKS)])


PALETTES = {
    "controlnet": _define_controlnet_palette(list(range(HUE_COUNT))),
    # The same with red and blue exchanged, as when OpenCV saves an RGB array.
    "controlnet_bgr": _define_controlnet_palette([(12 - hue) % HUE_COUNT for hue in range(HUE_COUNT)]),
    "openpose18": _define_openpose_palette("openpose18", OPENPOSE_18_LINKS, [17, *range(13), 16, 14, 15, 13]),
    "body25": _define_openpose_palette("body19", _BODY_25_LINKS, [17, *range(7), 0, *range(7, 13), 16, 14, 15, 13]),
}
