"""The time of one call, with nothing of the grader's inside it."""

import functools
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import numpy as np

# Twice the largest cache is swept, up to this.
_MOST_BYTES_SWEPT = 128 << 20
_LINE_BYTES = 64


class Stopwatch:
    """After a call it has `kernel_ns`, and on a GPU `device_ns`."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self.kernel_ns = self.device_ns = 0

    def time(self, call: Callable[[], Any], is_cold: bool) -> Any:
        collects = gc.isenabled()
        gc.disable()
        try:
            if getattr(self._device, "type", "cpu") == "cuda":
                return self._time_on_gpu(call, is_cold)
            if is_cold:
                _sweep()[::_LINE_BYTES] += 1
            self._wait()
            began = perf_counter_ns()
            result = call()
            self._wait()
            self.kernel_ns = max(1, perf_counter_ns() - began)
            return result
        finally:
            if collects:
                gc.enable()

    def _wait(self) -> None:
        if getattr(self._device, "type", "cpu") != "cpu":
            getattr(sys.modules["torch"], self._device.type).synchronize()

    def _time_on_gpu(self, call: Callable[[], Any], is_cold: bool) -> Any:
        """An event waits for its own stream alone, so the second follows a wait for them all."""
        torch = sys.modules["torch"]
        with torch.cuda.device(self._device):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            if is_cold:
                cache_bytes = torch.cuda.get_device_properties(self._device).L2_cache_size
                torch.zeros(2 * cache_bytes, dtype=torch.uint8, device=self._device)
            torch.cuda.synchronize()
            began = perf_counter_ns()
            start.record()
            result = call()
            torch.cuda.synchronize()
            end.record()
            self.kernel_ns = perf_counter_ns() - began
            end.synchronize()
            self.device_ns = max(1, round(start.elapsed_time(end) * 1e6))
        return result


@functools.cache
def _sweep() -> Any:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = [int(each.read_text().strip().rstrip("K")) << 10 for each in files]
    return np.ones(min(2 * max(sizes, default=_MOST_BYTES_SWEPT), _MOST_BYTES_SWEPT), np.uint8)
