from .collecting import collect as collect, exclude as exclude
from .driver import run_batch as run_batch
from .figures import CohortFigure as CohortFigure
from .job import SubjectStatus as SubjectStatus
