"""The pure twin: lrcore's numbers from dicts, lists and `math`, short enough to teach from.

It reads feature files and fits two classes by gradient descent with an L2 penalty. It is used only
when asked for, and refuses everything else by name.
"""

from lrcore.pure.model import LogisticRegression
from lrcore.pure.reading import Dataset, read

__all__ = ["Dataset", "LogisticRegression", "read"]
