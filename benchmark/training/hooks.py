"""A method's gradient hooks. vmap and compiled code skip them, so such a run trains plainly."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class GradientHooks(TorchFunctionMode):
    """Those that a new model has, and those that its losses register while this is entered."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._weights = dict(model.named_parameters())
        for name, weight in self._weights.items():
            if weight._post_accumulate_grad_hooks:
                raise ValueError(
                    f"`{name}` has a hook from register_post_accumulate_grad_hook, which would "
                    "never be called, since no `.grad` is filled. Use register_hook"
                )
        self._own = {n: list((w._backward_hooks or {}).values()) for n, w in self._weights.items()}
        self.found = any(self._own.values()) or any(
            layer._backward_hooks or layer._backward_pre_hooks for layer in model.modules()
        )

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), options: dict | None = None
    ) -> Any:
        self.found |= function is Tensor.register_hook
        return function(*args, **options or {})

    def move_to(self, trained: dict[str, Tensor]) -> None:
        """Hook the weights that are trained, and let the hooks see their values."""
        for name, weight in self._weights.items():
            weight.data = trained[name].detach()
            for hook in self._own[name]:
                trained[name].register_hook(hook)
