import numpy as np
import pytest
from skimage.metrics import structural_similarity

import regcore
from regcore.testing import example_series
from regcore_cine.phantoms.ring import ring


def test_the_ring_reaches_the_papers_figures():
    phantom, jacobian_errors = ring(), []
    series = phantom.series
    points = series.grid.points()[series.mask("wall")]
    for preset, mse, ssim in (("warppinn-ring", 6.94e-4, 0.984), ("warppinn-ring-ff", 1.84e-4, 0.996)):
        found = regcore.register(preset, series, device="cpu")
        reference, registered = found.registered[..., 0]
        assert np.mean((reference - registered) ** 2) <= mse
        assert structural_similarity(reference, registered, data_range=2) >= ssim - 0.002
        miss = regcore.move_points(found.transform, points, [1]) - regcore.move_points(phantom.truth, points, [1])
        assert np.linalg.norm(miss, axis=-1).mean() <= 0.5
        jacobian_errors.append(np.abs(np.linalg.det(regcore.jacobians(found.transform, points, [1])) - 1).mean())
    assert jacobian_errors[1] < jacobian_errors[0]


@pytest.mark.parametrize(("preset", "ndim"), [("warppinn", 2), ("warppinn-ff", 3)])
def test_tracks_without_labels(preset, ndim, tmp_path):
    labelled = example_series(ndim)
    series = regcore.Series.on_grid(labelled.frames, labelled.grid)
    result = regcore.run(preset, series, out=tmp_path / "out", overrides={"stages.fit.steps": 40})
    points = series.grid.points()[labelled.mask("wall")]
    drift = (result.move_points(points, [2])[0] - points).mean(axis=0)
    np.testing.assert_allclose(drift @ series.grid.basis[:2].T, (2, 0), atol=0.3)
    assert any("Without labels" in note for note in result.summary["notes"])
