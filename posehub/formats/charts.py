"""Images that contain user-supplied text in any script: contact sheets and confusion matrices."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageOps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELL_SIZE, SHEET_COLUMNS = 200, 7  # pixels; images per line
CAPTION_HEIGHT, CAPTION_POINTS, MAX_CAPTION_LENGTH = 22, 9, 80  # pixels; points at DPI; characters
DPI = 100


@cache
def _register_bundled_fonts() -> tuple[str, ...]:
    """Return the families that PoseHub installs: DejaVu Sans, and Noto for Chinese, Japanese and Korean."""
    import noto_cjk_sans_otc
    from matplotlib import font_manager

    font_manager.fontManager.addfont(path := str(noto_cjk_sans_otc.FONT_PATH))
    return "DejaVu Sans", font_manager.get_font(path).family_name


def _choose_text_style(texts: Iterable[str]) -> dict[str, Any]:
    """Return Matplotlib's text properties for `texts`. System fonts are added for the characters that ours lack."""
    from matplotlib import font_manager

    families, missing = list[str](), {ord(character) for text in texts for character in text}
    bundled = _register_bundled_fonts()
    regular = (font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    for family in (*bundled, *sorted({font.name for font in regular if not font.name.startswith("Last")})):
        if not missing:
            break
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if covered := {code for code in missing if font.get_char_index(code)}:
            families.append(family)
            missing -= covered
    return {"family": families or list(bundled), "parse_math": False}  # users' text is not a formula


def _clean_text(text: str) -> str:
    """Return `text` on one line, with composed accents, and without the stray bytes that a file's name may hold."""
    return unicodedata.normalize("NFC", " ".join(text.encode(errors="replace").decode().split()))


def _render_figure(figure: "Figure") -> Image.Image:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # it is drawn as a box that names its script
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _draw_captions(captions: Sequence[str], cell_width: int, style: dict[str, Any]) -> Image.Image:
    """Return a strip with each of `captions` in a cell of its own, cut off at the cell's edge."""
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox, IdentityTransform

    figure = Figure(((cell_width * len(captions) + 0.5) / DPI, (CAPTION_HEIGHT + 0.5) / DPI), DPI, facecolor="white")
    for column, caption in enumerate(captions):
        left = column * cell_width + 6
        clip: dict[str, Any] = {"clip_on": True, "clip_box": Bbox.from_bounds(left, 0, CELL_SIZE - 2, CAPTION_HEIGHT)}
        # The left-to-right mark keeps the score before a label in Hebrew or Arabic.
        figure.text(left, 7, f"\u200e{caption}", transform=IdentityTransform(), size=CAPTION_POINTS, **clip, **style)
    return _render_figure(figure)


def draw_sheet(rows: Sequence[Sequence[tuple[Image.Image, str]]]) -> Image.Image:
    """Draw a contact sheet from `rows` of (image, caption) pairs. Each row starts a new line, and long rows wrap."""
    lines = [row[start : start + SHEET_COLUMNS] for row in rows for start in range(0, len(row), SHEET_COLUMNS)]
    captions = [[_clean_text(caption)[:MAX_CAPTION_LENGTH] for _, caption in line] for line in lines]
    style = _choose_text_style(caption for line in captions for caption in line)
    width, height = CELL_SIZE + 8, CELL_SIZE + 8 + CAPTION_HEIGHT
    sheet = Image.new("RGB", (width * max(map(len, lines)), height * len(lines)), "white")
    for row, line in enumerate(lines):
        top = row * height + 4
        sheet.paste(_draw_captions(captions[row], width, style), (0, top + CELL_SIZE))
        for column, (image, _) in enumerate(line):
            sheet.paste(ImageOps.pad(image, (CELL_SIZE, CELL_SIZE), color="#eef1f6"), (column * width + 4, top))
    return sheet


def draw_confusion(counts: np.ndarray, classes: Sequence[str], title: str) -> Image.Image:
    """Draw the confusion matrix `counts` [C, C + 1] for `classes`. Its last column counts queries with no answer."""
    from matplotlib.figure import Figure

    inches, is_small = min(20, 5 + len(classes) / 7), len(classes) <= 20
    figure = Figure((inches, inches), dpi=DPI, layout="constrained")
    axes, fractions = figure.subplots(), counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    labels, title = [*map(_clean_text, classes), "(nobody)"], _clean_text(title)
    style, label_points = _choose_text_style([*labels, title]), 9 if is_small else 6
    axes.set_xticks(range(len(labels)), labels, rotation=90, size=label_points, **style)
    axes.set_yticks(range(len(classes)), labels[:-1], size=label_points, **style)
    axes.set(xlabel="class of the first match", ylabel="class of the query")
    axes.set_title(title, **style)
    for row, column in np.argwhere(counts).tolist() if is_small else ():
        color = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=color)
    return _render_figure(figure)
