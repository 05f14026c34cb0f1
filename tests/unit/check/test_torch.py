"""PyTorch's tensors and functions, where it is installed."""

import numpy as np
import pytest
from user_kernels import DOUBLE

import wgpulab as wl

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_with_a_gradient_is_an_input(dtype):
    x = torch.tensor([[1.0, -2.0], [0.5, 3.0]], dtype=getattr(torch, dtype), requires_grad=True).T
    report = wl.check("Neg", x)
    assert report.case.dtype == dtype and report.gpu.astype(np.float32).tolist() == [[-1, -0.5], [2, -3]]


@pytest.mark.parametrize(
    ("function", "ok"),
    [
        (lambda x: torch.add(x, x), True),
        (lambda x: x.mul(torch.tensor(2.0, requires_grad=True)), True),
        (lambda x: (2 * torch.tensor(x)).bfloat16(), True),
        (lambda x: 2 * x, True),
        (torch.sigmoid, False),
    ],
)
def test_a_reference_may_be_written_in_it(function, ok):
    assert wl.check(wl.Kernel(DOUBLE).against(function), torch.arange(5.0)).ok == ok
