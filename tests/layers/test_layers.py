import torch
from hypothesis import given
from hypothesis import strategies as st

from secli.layers.channels import PReLU
from secli.layers.conv import Conv
from secli.layers.frames import running_mean


def assert_trains_as_it_runs(layer, x):
    """An input that needs a gradient takes another way through some layers."""
    outputs = [layer(x.clone().requires_grad_(needed)) for needed in (False, True)]
    gradients = [torch.autograd.grad(y.square().sum(), layer.weight)[0] for y in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@given(
    kernel=st.tuples(st.integers(1, 3), st.sampled_from([1, 3, 23])),
    dilation=st.integers(1, 8),
    future_share=st.sampled_from([0, 0.5]),
    frames=st.integers(1, 20),
)
def test_a_depthwise_filter_trains_as_it_runs(kernel, dilation, future_share, frames):
    torch.manual_seed(0)
    layer = Conv(3, 6, kernel, dilation=dilation, groups=3)
    layer.look_ahead(future_share)
    assert_trains_as_it_runs(layer, torch.randn(2, frames, 7, 3))


def test_prelu_trains_as_it_runs():
    torch.manual_seed(0)
    assert_trains_as_it_runs(PReLU(3, init=-0.7), torch.randn(2, 5, 7, 3))


@given(frames=st.integers(1, 1100), decay=st.sampled_from([0.5, 0.98]))
def test_the_running_mean_weights_every_frame_so_far_by_its_age(frames, decay):
    x = torch.randn(1, frames, 1, generator=torch.Generator().manual_seed(frames))
    weights = decay ** torch.arange(frames).flip(0)
    wanted = (x.flatten() * weights).sum() / weights.sum()
    torch.testing.assert_close(running_mean(x, decay)[0, -1, 0], wanted, rtol=1e-4, atol=1e-5)
