"""Charts of joint angles over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from posehub import skeleton
from posehub.formats.drawing import SIDE_COLORS
from posehub.temporal.angles import PAIRED_JOINTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHART_WIDTH = 10  # inches, at 100 pixels each
MAX_LINE_INTERVAL = 0.25  # seconds; a line is broken where its points are further apart
QUERY_COLOUR, REFERENCE_COLOUR, REPETITION_COLOUR, GAP_COLOUR = "#e8590c", "#1971c2", "#d3f9d8", "#ffc9c9"

Spans = Sequence[tuple[float, float]]


def _create_axes(labels: Sequence[str], height: float) -> list["Axes"]:
    """Return one axes for each of `labels`, above each other in a figure that is `height` inches high."""
    from matplotlib.figure import Figure

    figure = Figure((CHART_WIDTH, height), dpi=100, layout="constrained")
    rows = list(figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0])
    for axes, label in zip(rows, labels):
        axes.set_ylabel(f"{label}, degrees")
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].set_xlabel("seconds")
    return rows


def _plot_line(
    axes: "Axes", times: Sequence[float] | np.ndarray, angles: Sequence[float] | np.ndarray, colour: str, label: str
) -> None:
    """Plot `angles` against `times`, with breaks where frames are missing."""
    intervals = np.diff(times)
    breaks = np.flatnonzero(intervals > max(MAX_LINE_INTERVAL, 2 * np.median(intervals if len(intervals) else 0))) + 1
    axes.plot(*(np.insert(np.asarray(x, float), breaks, np.nan) for x in (times, angles)), color=colour, label=label)


def _shade_spans(axes: "Axes", spans: Spans, colour: str, label: str) -> None:
    """Shade each (start, end) of `spans`, in seconds."""
    if spans:
        bars, transform = [(start, end - start) for start, end in spans], axes.get_xaxis_transform()
        axes.broken_barh(bars, (0, 1), transform=transform, facecolor=colour, edgecolor="white", label=label)


def _render_chart(axes: "Axes") -> Image.Image:
    """Add the legend of `axes` to its figure, and return the figure as an RGB image."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def draw_joint_angles(times: np.ndarray, angles: dict[str, np.ndarray], repetitions: Spans, gaps: Spans) -> Image.Image:
    """Return a chart of `Motion.angles` at `times`, one row for each joint, with `repetitions` and `gaps` shaded."""
    joints = (*PAIRED_JOINTS, "trunk")
    rows = _create_axes(joints, height=9)
    for axes, joint in zip(rows, joints):
        _shade_spans(axes, repetitions, REPETITION_COLOUR, "repetition")
        _shade_spans(axes, gaps, GAP_COLOUR, "person lost")
        for side in skeleton.SIDES if joint in PAIRED_JOINTS else ():
            _plot_line(axes, times, angles[f"{side}_{joint}"], SIDE_COLORS[side], side)
        axes.set(ylim=(0, 180), yticks=range(0, 181, 45))
    _plot_line(rows[-1], times, angles["trunk"], "#495057", "trunk")
    return _render_chart(rows[0])


def draw_aligned_angles(
    joint: str, times: Sequence[float], angles: Sequence[float], reference_angles: Sequence[float], spans: Spans
) -> Image.Image:
    """Return a chart of two people's aligned angles of `joint` at `times`, with the repetitions `spans` shaded."""
    [axes] = _create_axes([joint], height=3.5)
    _shade_spans(axes, spans, REPETITION_COLOUR, "repetition")
    _plot_line(axes, times, reference_angles, REFERENCE_COLOUR, "reference")
    _plot_line(axes, times, angles, QUERY_COLOUR, "you")
    axes.set_ylim(bottom=0)
    return _render_chart(axes)
