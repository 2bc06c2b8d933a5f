"""Strain, twist and volumes of the left ventricle from its tracked motion."""

from regcore import Entry

ENTRIES: list[Entry] = []
