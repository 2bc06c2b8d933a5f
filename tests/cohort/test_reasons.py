"""A failure's reason holds no part of a path."""

import pytest

from regcore import InputError
from regcore_cohort.reasons import reason_for


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("{folder} holds Doe_J_cine.nii.gz and Doe_J_seg.nii.gz", "[input] holds [input] and [input]"),
        ("{folder}/Visit of Doe/1 is short in frame 1", "[input] is short in frame 1"),
        ("Doe_J_cine has no partner in Jane O'Doe", "[input] has no partner in [input]"),
        ("“x/Roe” is cut short; the cine needs --labels", "[name] is cut short; the cine needs --labels"),
        ("{labels} and Roe.json differ", "[labels] and [labels] differ"),
        ("/elsewhere/Poe/weights.toml gives 3 mm/s and/or 1/2", "[path] gives 3 mm/s and/or 1/2"),
    ],
)
def test_names_in_and_beside_an_input_are_left_out(tmp_path, message, reason):
    folder, labels = tmp_path / "Jane O'Doe", tmp_path / "Roe.nii.gz"
    (folder / "Visit of Doe/cine").mkdir(parents=True)
    for path in (folder / "Doe_J_cine.nii.gz", folder / "Doe_J_seg.nii.gz", folder / "Visit of Doe/1", labels):
        path.touch()
    (tmp_path / "Roe.json").touch()
    error = InputError(message.format(folder=folder, labels=labels))
    assert reason_for(error, [("input", folder), ("labels", labels)]) == reason


def test_a_link_and_an_escaped_name_are_left_out(tmp_path):
    target = tmp_path / 'Jane\\Doe\'s "scan".nii'
    (tmp_path / "link.nii").symlink_to(target)
    error = PermissionError(13, "Permission denied", str(target))
    assert reason_for(error, [("input", tmp_path / "link.nii")]).endswith("Permission denied: '[input]'")
