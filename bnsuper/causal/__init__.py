"""How much one variable would change if another were changed."""

from ._effect import effect
from ._result import Effect

__all__ = ["Effect", "effect"]
