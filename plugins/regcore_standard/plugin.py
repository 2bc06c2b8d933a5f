"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_standard import (
    alignment,
    dicom,
    formats,
    learning,
    losses,
    minimisers,
    models,
    regularizers,
    samplers,
    solvers,
)

_FORMATS, _SAVING, _VIEWER = (f"regcore_standard.{name}" for name in ("formats", "plotting.saving", "viewer"))


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        *alignment.ENTRIES,
        *dicom.ENTRIES,
        *formats.ENTRIES,
        *learning.ENTRIES,
        *models.ENTRIES,
        *losses.ENTRIES,
        *minimisers.ENTRIES,
        *regularizers.ENTRIES,
        *samplers.ENTRIES,
        *solvers.ENTRIES,
        Entry("command", "figures", f"{_SAVING}:figures", "Save a report's figures for a paper."),
        Entry("command", "schema", "regcore_standard.schema:schema", "Print the JSON Schema of specs, for an editor."),
        Entry("python", "read_nifti", f"{_FORMATS}.nifti_file:read_nifti", "Read NIfTI, or a nibabel image."),
        Entry("python", "assemble_study", f"{_FORMATS}.assembly:assemble_study", "The series that several files make."),
        Entry("python", "render_report", f"{_VIEWER}.report:render_report", "The text of a result's report."),
        Entry("python", "render_page", f"{_VIEWER}.page:render_page", "Sections as one HTML page."),
        Entry("python", "line_chart", f"{_VIEWER}.paper:line_chart", "Curves as a fixed picture."),
        Entry("python", "save_figures", f"{_SAVING}:save_figures", "Write a report's pictures as files."),
        Entry("python", "figures_of", f"{_SAVING}:figures_of", "A report's pictures as matplotlib figures."),
        Entry("python", "read_table", f"{_FORMATS}.spreadsheets:read_table", "Read CSV as spreadsheets save it."),
        Entry("python", "TextTable", f"{_FORMATS}.spreadsheets:TextTable", "What read_table gives."),
        Entry("python", "parse_numbers", f"{_FORMATS}.numbers:parse_numbers", "Read numbers as people write them."),
        Entry("python", "digest_files", f"{_FORMATS}.digest:digest_files", "A hash of a file or a folder."),
        *presets_in(Path(__file__).parent / "presets"),
    ]
