"""Marks the functions that `export` records as one operation instead of looking inside."""

from collections.abc import Callable
from typing import cast

from torch import Tensor
from torch.overrides import wrap_torch_function


def primitive[**P, R: Tensor](function: Callable[P, R]) -> Callable[P, R]:
    """The first argument must be the input tensor."""
    return cast(Callable[P, R], wrap_torch_function(lambda x, *_, **__: (x,))(function))
