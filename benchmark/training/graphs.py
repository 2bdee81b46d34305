"""Replaying a step as a CUDA graph, which costs one launch in place of hundreds."""

import warnings

import torch

from disbench.training.step import Step, Tensors


class GraphedStep:
    """Captures `step`. That trains a few steps, which the caller must undo."""

    def __init__(self, step: Step) -> None:
        self._step = step  # the graph points into tensors that this keeps alive
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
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
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._log = step()

    def __call__(self) -> Tensors:
        """The tensors that this returns are overwritten by the next call."""
        self._graph.replay()
        return self._log
