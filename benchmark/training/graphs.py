"""Replaying a step as a CUDA graph, which costs one launch in place of hundreds."""

import warnings

import torch

from disbench.training.step import Step, Tensors


class GraphedStep:
    """Captures `step`. That trains a few steps, which the caller must undo."""

    def __init__(self, step: Step) -> None:
        self._step = step  # the graph points into tensors that this keeps alive
        self._graph = torch.cuda.CUDAGraph()
        torch.cuda.empty_cache()  # what one stream has cached, another cannot use
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        try:
            torch.cuda.set_stream(side)
            _warm_up(step)
            with torch.cuda.graph(self._graph, stream=side):
                self._log = step()
        finally:
            # After a failure too: torch would leave the side stream current, and steps still
            # queued on it would overwrite the weights that the caller restores.
            torch.cuda.set_stream(main)
            torch.cuda.synchronize()

    def __call__(self) -> Tensors:
        """The tensors that this returns are overwritten by the next call."""
        self._graph.replay()
        return self._log


def _warm_up(step: Step) -> None:
    step()
    step()
    # A capture that fails can leave CUDA unusable, so find a step that waits for the GPU
    # (as `.item()` does) beforehand.
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
