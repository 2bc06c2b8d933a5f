from regcore_standard.models.bspline import spline_from_coefficients
from regcore_standard.models.bspline_velocity import BSplineVelocity


def flow_of(lattice, velocities, squarings):
    """The flow of (F, X, Y, Z, 3) velocity coefficients in RAS mm, from frame 0."""
    spline = spline_from_coefficients(lattice, velocities, 0)
    field = BSplineVelocity(spacing_mm="voxel", squarings=squarings).build(spline.domain)
    field.load_state_dict(spline.state_dict())
    return field
