"""The kinds of local model, besides the plain ones, that ``local_models="auto"`` tries and that files can name."""

from ._flexible import Flexible
from ._local import LocalModel
from ._logistic import Logistic

KINDS: list[type[LocalModel]] = [Logistic, Flexible]
