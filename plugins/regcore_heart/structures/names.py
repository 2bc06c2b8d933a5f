"""The names that people give to the heart's structures."""

import re
from collections.abc import Mapping

_WALL = {"wall", "myocardium", "myo", "myocardial", "lvm", "lvmyo"}
_CAVITY = {"cavity", "blood", "pool", "bloodpool", "lumen", "lvc", "lvbp"}
_LEFT = {"lv", "left"}
_RIGHT = {"rv", "right", "rvc", "rvbp"}
_NEUTRAL = {"ventricle", "ventricular", "heart", "of", "the", "segment", "label", "mask", "ed", "es"}


def structure_of(title: str) -> str | None:
    """`wall`, `cavity` or `right_ventricle`, if a title plainly means one. "LV" alone may mean either of two."""
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())) - _NEUTRAL
    if words & _RIGHT and words <= _RIGHT | _CAVITY:
        return "right_ventricle"
    for name, own in {"wall": _WALL, "cavity": _CAVITY}.items():
        if words & own and words <= own | _LEFT:
            return name
    return None


def structures_named(titles: Mapping[int, str]) -> dict[str, int]:
    """The value of each structure that exactly one title means. Other titles are dropped: they may name a patient."""
    meant = [structure_of(title) for title in titles.values()]
    return {name: value for name, value in zip(meant, titles, strict=True) if name and meant.count(name) == 1}
