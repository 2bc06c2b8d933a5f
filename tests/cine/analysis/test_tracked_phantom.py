import pytest

import regcore
from regcore_cine.phantoms.ventricle import Ventricle


def test_cine_recovers_the_phantoms_strain(tmp_path):
    heart = Ventricle().make()
    result = regcore.run("cine", heart.series, out=tmp_path / "result")
    truth = heart.true_strain()
    for name, points in {"circumferential": 2, "radial": 8}.items():
        found = result.measures[f"peak_{name}_engineering_strain_percent"]
        assert found == pytest.approx(truth[name][heart.end_systole], abs=points)
    assert result.measures["end_systolic_frame"] == heart.end_systole
    assert result.measures["ejection_fraction_percent"] == pytest.approx(62, abs=4)
    assert result.measures["peak_twist_deg"] == pytest.approx(9.2, abs=2)
    assert all(check["passed"] for check in result.summary["checks"])
