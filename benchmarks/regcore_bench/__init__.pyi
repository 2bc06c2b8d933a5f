from .protocols import Case as Case, DataSet as DataSet, Metric as Metric, Outcome as Outcome, Scores as Scores
from .runner import bench as bench
