import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from regcore_heart.bullseye import bullseye
from regcore_standard.plotting import ColourScale


@pytest.mark.parametrize("segments", [16, 17])
def test_anterior_is_up_the_septum_left_and_each_number_lies_on_its_colour(segments):
    canvas, scale = FigureCanvasAgg(Figure((6, 6))), ColourScale(0, 20, colour_map="viridis")
    axes = canvas.figure.add_axes((0, 0, 1, 1))
    bullseye(axes, {n: n for n in range(1, 18)}, scale, segments=segments)
    at = {int(t.get_text()): complex(*t.get_position()) for t in axes.texts if t.get_text().isdigit()}
    assert len(at) == segments
    bearings = [round(np.angle(at[n], deg=True)) % 360 for n in range(1, 17)]
    assert bearings == [90, 150, 210, 270, 330, 30] * 2 + [90, 180, 270, 0]
    assert abs(at[1]) > abs(at[7]) > abs(at[13])
    canvas.draw()
    for number, place in at.items():
        x, y = axes.transData.transform((place.real, place.imag + 0.2)).astype(int)
        np.testing.assert_allclose(np.asarray(canvas.buffer_rgba())[-y, x, :3], scale.colours(number), atol=1)
