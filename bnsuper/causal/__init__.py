"""How much one variable would change if another were changed, and why one did change."""

from ._change import explain_change
from ._effect import effect
from ._result import Effect

__all__ = ["Effect", "effect", "explain_change"]
