import numpy as np
import pytest
from PIL import Image

from posehub.formats.charts import CELL_SIZE, draw_confusion, draw_sheet

# Two names of one length in each script. Boxes in place of letters would draw them alike.
NAMES = [("воин", "поза"), ("לוחם", "ברכה"), ("战士", "树式"), ("żółć", "ąęśń"), ("전사", "나무"), ("すわ", "たつ")]


def draw_caption(caption):
    return np.asarray(draw_sheet([[(Image.new("RGB", (9, 9)), caption), (Image.new("RGB", (9, 9)), "")]]))[
        CELL_SIZE + 4 :
    ]


@pytest.mark.parametrize("names", NAMES, ids=ascii)
def test_names_in_other_scripts_have_their_own_glyphs(names):
    assert not np.array_equal(*map(draw_caption, names))
    assert not np.array_equal(*(np.asarray(draw_confusion(np.eye(1, 2, dtype=int), [name], "")) for name in names))


def test_caption_is_plain_text_within_its_cell():
    pixels = draw_caption("$\\frac{$ \udcff\n\U00013000" + "long " * 50)
    assert pixels[:, :CELL_SIZE].min() < 100 and pixels[:, CELL_SIZE + 6 :].min() == 255
