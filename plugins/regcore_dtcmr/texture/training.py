"""`regcore train` from Python, under the name that the manual has always shown."""

from regcore_standard.learning.training import train

__all__ = ["train"]
