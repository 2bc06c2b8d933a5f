from .collecting import collect as collect, exclude as exclude
from .decisions import (
    Decision as Decision,
    DecisionConflict as DecisionConflict,
    decide as decide,
    read_decisions as read_decisions,
    result_folder as result_folder,
    state_of as state_of,
)
from .driver import run_batch as run_batch
from .figures import CohortFigure as CohortFigure
from .job import SubjectStatus as SubjectStatus
