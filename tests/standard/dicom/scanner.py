"""A stand-in scanner: writes DICOM files of a ramp whose value is known everywhere in the patient."""

import itertools

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from scipy.spatial.transform import Rotation

NAME = "Quillfeather^Zebedee"
IDENTIFIER = "HOSP4417263"
SHORT_AXIS = np.array([[0.792067, 0.0, 0.610434], [0.377686, 0.785613, -0.490067]])
FOUR_CHAMBER = np.array([[0.9954, 0.0, 0.095804], [0.07876, -0.569348, -0.818315]])
AXIAL = np.eye(3)[:2]
CORNER = np.array([-12.0, 7.0, 21.0])
SPACING = np.array([1.25, 2.0])  # Along a row, then down a column.
SHAPE = (12, 10)
TO_LPS = np.array([-1, -1, 1])
DIRECTIONS = Rotation.random(6, random_state=1).apply([1, 0, 0])

_serial = itertools.count(1)


def ramp(lps, frame):
    return 20_000 + lps @ [31, -17, 23] + 1000 * frame


def assert_ramp(series, frames=None, atol=0.6):
    """Every voxel holds what the ramp has at the place where the grid says it is."""
    indices = np.moveaxis(np.indices(series.grid.shape), 0, -1)
    lps = (indices @ series.grid.affine[:3, :3].T + series.grid.affine[:3, 3]) * TO_LPS
    expected = [ramp(lps, frame) for frame in frames or range(len(series))]
    np.testing.assert_allclose(series.stack(), expected, atol=atol, rtol=0)


def dataset(**elements):
    result = Dataset()
    for keyword, value in elements.items():
        setattr(result, keyword, value)
    return result


def short(values):
    return [round(float(value), 6) for value in np.ravel(values)]


def image(depth=0.0, frame=0, axes=SHORT_AXIS, shape=SHAPE, spacing=SPACING, shift=(0, 0), **elements):
    origin = CORNER + depth * np.cross(*axes) + np.array(shift) @ axes
    lps = origin + np.moveaxis(np.indices(shape), 0, -1) * spacing @ axes
    defaults = {
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": f"1.2.3.{next(_serial)}",
        "StudyInstanceUID": "1.2.4",
        "SeriesInstanceUID": f"1.2.5.{elements.get('SeriesNumber', 1)}",
        "SeriesNumber": 1,
        "Modality": "MR",
        "Manufacturer": "SIEMENS",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "PatientName": NAME,
        "PatientID": IDENTIFIER,
        "PatientBirthDate": "19610412",
        "StudyDate": "20190723",
        "SliceThickness": 6,
        "PixelSpacing": short(spacing[::-1]),
        "ImageOrientationPatient": short(axes),
        "ImagePositionPatient": short(origin),
    }
    result = dataset(**defaults | elements)
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return with_pixels(result, ramp(lps, frame).T)


def with_pixels(result, pixels):
    result.set_pixel_data(np.round(pixels).astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
    return result


def cine_slice(depth, series=1, frames=5, step_ms=150.0, first_instance=1, offset=0, **elements):
    return [
        image(
            depth,
            frame + offset,
            SeriesNumber=series,
            InstanceNumber=first_instance + frame,
            TriggerTime=round(frame * step_ms, 4),
            **elements,
        )
        for frame in range(frames)
    ]


def cine(depths=(0, 8, 16, 24), series=None, **elements):
    """One series for each slice, from number 10 on, unless `series` numbers a single one."""
    return [
        one
        for n, depth in enumerate(depths)
        for one in cine_slice(depth, series or 10 + n, first_instance=1 + 20 * n * bool(series), **elements)
    ]


def weighted(frame, bvalue, direction=None, **elements):
    """A classic Siemens diffusion image."""
    defaults = {"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"], "InstanceNumber": frame + 1}
    result = image(frame=frame, **defaults | elements)
    block = result.private_block(0x0019, "SIEMENS MR HEADER", create=True)
    block.add_new(0x0C, "IS", bvalue)
    if direction is not None:
        block.add_new(0x0E, "FD", list(direction))
    return result


def diffusion(first_frame=0, **elements):
    """b = 0, then six directions at b = 600."""
    encodings = [(0, None), *((600, direction) for direction in DIRECTIONS)]
    return [weighted(first_frame + n, *encoding, **elements) for n, encoding in enumerate(encodings)]


def enhanced(images, **elements):
    """Classic images as the frames of one enhanced file."""
    result = image(SOPClassUID=uid.EnhancedMRImageStorage, SeriesNumber=images[0].SeriesNumber, **elements)
    del result.PixelSpacing, result.SliceThickness, result.ImageOrientationPatient, result.ImagePositionPatient
    first = images[0]
    result.SharedFunctionalGroupsSequence = [
        dataset(
            PixelMeasuresSequence=[dataset(PixelSpacing=first.PixelSpacing, SliceThickness=6)],
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=first.ImageOrientationPatient)],
        )
    ]
    result.PerFrameFunctionalGroupsSequence = [_frame_groups(one) for one in images]
    return with_pixels(result, np.stack([one.pixel_array for one in images]))


def _frame_groups(one):
    groups = dataset(
        PlanePositionSequence=[dataset(ImagePositionPatient=one.ImagePositionPatient)],
        FrameContentSequence=[dataset(FrameComments=one.get("ImageComments", ""))],
        CardiacSynchronizationSequence=[
            dataset(
                NominalCardiacTriggerDelayTime=float(one.get("TriggerTime", 0)),
                RRIntervalTimeNominal=float(one.get("NominalInterval", 0)),
            )
        ],
        PixelValueTransformationSequence=[
            dataset(RescaleSlope=one.get("RescaleSlope", 1), RescaleIntercept=one.get("RescaleIntercept", 0))
        ],
    )
    if 0x0019100C in one:
        groups.MRDiffusionSequence = [dataset(DiffusionBValue=float(one[0x0019100C].value))]
    if 0x0019100E in one:
        direction = dataset(DiffusionGradientOrientation=one[0x0019100E].value)
        groups.MRDiffusionSequence[0].DiffusionGradientDirectionSequence = [direction]
    return groups


def write(folder, images, seed=0):
    """Save under names that say nothing of the order, and return the paths in the order of the images."""
    folder.mkdir(parents=True, exist_ok=True)
    taken = len(list(folder.iterdir()))
    paths = [folder / f"IM{taken + n:04}" for n in np.random.default_rng(seed).permutation(len(images))]
    for one, path in zip(images, paths, strict=True):
        one.save_as(path, enforce_file_format=True)
    return paths
