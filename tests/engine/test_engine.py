"""The engine against PyTorch, on networks that no preset has."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from secli.audio.framing import Framing
from secli.backends.compiled import CompiledNetwork
from secli.engine.compiler import compile_part
from secli.engine.target import Target
from secli.export.trace import to_model_file, trace
from secli.graph.model_file import ModelFile, store_graph
from secli.layers.bands import mix_bands
from secli.layers.channels import PReLU, interleave
from secli.layers.conv import Conv
from secli.layers.frames import decimate, delay, restore_rate, running_mean
from secli.layers.recurrence import Recurrence
from secli.models.loading import random_model

HOST = Target.host()
NARROWER = Target(HOST.triple, "haswell", "+avx,+avx2,+fma")
TARGETS = [HOST, Target(HOST.triple, "generic", ""), *([NARROWER] if HOST.lanes == 16 else [])]


@pytest.fixture(autouse=True, scope="module")
def plain_pytorch():
    """On AArch64, under qemu at least, oneDNN refuses the smallest LSTMs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.backends.mkldnn, "enabled", False)
        yield


def compiled(function, bins, target=HOST):
    layers, tensors = store_graph(trace(function, (bins, 2), {}))
    framing = Framing(2 * bins - 2, bins - 1)
    return CompiledNetwork(ModelFile({}, framing, layers, tensors, {}), target)


def run(network, spectrum, cut=0):
    stream, frames = network.start(), torch.view_as_complex(spectrum[0]).numpy()
    parts = [stream.push(frames[:cut]), stream.push(frames[cut:]), stream.finish()]
    return np.concatenate(parts).ravel().view(np.float32).reshape(spectrum.shape)


def conv_layer(draw, bands, channels):
    groups = draw(st.sampled_from([g for g in (1, 2, channels) if channels % g == 0]))
    outputs = groups * draw(st.integers(1, max(1, 40 // groups)))
    kernel = (draw(st.integers(1, 3)), draw(st.integers(1, min(bands, 5))))
    sides = st.integers(0, kernel[1] - 1)
    step = draw(
        st.sampled_from([{}, {"stride": 2}, {"stride": 3}, {"upsample": 2}, {"upsample": 3}])
    )
    layer = Conv(
        channels,
        outputs,
        kernel,
        dilation=draw(st.integers(1, 3)),
        groups=groups,
        padding=(draw(sides), draw(sides)),
        **step,
    )
    layer.look_ahead(draw(st.sampled_from([0, 0.4, 1])))
    return layer


def recurrent_layer(draw, bands, channels):
    groups = draw(st.sampled_from([1, 2])) if channels % 2 == 0 else 1
    along, cell = draw(st.sampled_from(["time", "bands"])), draw(st.sampled_from(["gru", "lstm"]))
    return Recurrence(channels, 2 * groups * draw(st.integers(1, 9)), along, cell, groups)


def half_rate_layer(draw, bands, channels):
    inner = draw(st.sampled_from([conv_layer, recurrent_layer]))(draw, bands, channels)

    def layer(x):
        y = inner(decimate(x))
        return restore_rate(y, y.tanh(), x)

    return layer


def plain_layer(draw, bands, channels):
    matrix, size = torch.randn(draw(st.integers(1, 40)), bands) / bands, draw(st.integers(1, 70))
    ahead = Conv(channels, channels, (2, 1))
    ahead.look_ahead(1)
    choices = [
        nn.Linear(channels, size),
        PReLU(channels),
        nn.LayerNorm(channels, eps=0.1),
        nn.LayerNorm([bands, channels], eps=0.1),
        lambda x: x + ahead(x),
        lambda x: mix_bands(x, matrix),
        lambda x: x.softmax(-1) + x.softmax(-2),
        lambda x: x * x.mean(-2, keepdim=True),
        lambda x: x.mean(-2, keepdim=True),
        lambda x: x.transpose(-1, -2),
        lambda x: x.reshape(*x.shape[:2], channels, bands),
        lambda x: interleave(x, functional.silu(x)),
        lambda x: torch.cat([x, delay(x, 2)], dim=-2),
        lambda x: functional.pad(x, (1, 0, 0, 2)),
        lambda x: x[..., bands // 3 :, channels // 2 :],
        lambda x: x - 0.5 * running_mean(x, 0.8),
    ]
    return choices[draw(st.integers(0, len(choices) - 1))]


@settings(max_examples=120)
@given(st.data(), st.integers(2, 40), st.integers(1, 9), st.sampled_from(TARGETS))
@torch.no_grad()
def test_any_chain_of_layers_equals_pytorch(data, bins, frames, target):
    torch.manual_seed(bins)
    spectrum = torch.randn(1, frames, bins, 2)
    layers = [nn.Linear(2, data.draw(st.integers(1, 36)))]
    x = layers[0](spectrum)
    for _ in range(data.draw(st.integers(1, 4))):
        kinds = [conv_layer, recurrent_layer, half_rate_layer, plain_layer, plain_layer]
        layers.append(data.draw(st.sampled_from(kinds))(data.draw, *x.shape[2:]))
        x = layers[-1](x)
    matrix = torch.randn(bins, x.shape[2])
    layers += [nn.Linear(x.shape[3], 2), lambda y: mix_bands(y, matrix)]

    def network(x):
        for layer in layers:
            x = layer(x)
        return x

    expected = network(spectrum).numpy()
    actual = run(compiled(network, bins, target), spectrum, data.draw(st.integers(0, frames)))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * max(abs(expected).max(), 0.1))


@torch.no_grad()
def test_a_single_band_can_be_convolved_scanned_and_broadcast():
    torch.manual_seed(0)
    conv, scan = Conv(2, 2, (2, 3)), Recurrence(2, 2, "bands", "lstm")

    def network(x):
        band = x.mean(-2, keepdim=True)
        return x * band + scan(conv(band))

    spectrum = torch.randn(1, 4, 9, 2)
    np.testing.assert_allclose(run(compiled(network, 9), spectrum), network(spectrum), atol=1e-5)


FUNCTIONS = {
    "exp": lambda x: x.clamp(-80, 80).exp(),
    "log": lambda x: (x.abs() + 1e-30).log(),
    "power": lambda x: (x.abs() + 1e-12) ** 0.3,
    "sin": lambda x: x.clamp(-7, 7).sin(),
    "cos": lambda x: x.clamp(-7, 7).cos(),
    "round": torch.round,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "silu": functional.silu,
    "mish": functional.mish,
    "atan2": lambda x: torch.atan2(x, torch.stack([x[..., 1], x[..., 0]], dim=-1)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate_from_tiny_to_huge(name):
    torch.manual_seed(0)
    spectrum = torch.randn(1, 30, 257, 2) * torch.logspace(-14, 15, 30)[:, None, None]
    spectrum[0, 0, :5] = torch.tensor([[0, 0], [0, -1], [-0.0, -0.0], [0.5, 1.5], [1, 0]])
    actual = run(compiled(FUNCTIONS[name], 257), spectrum)
    np.testing.assert_allclose(actual, FUNCTIONS[name](spectrum).numpy(), rtol=2e-5, atol=2e-6)


def test_rounding_never_takes_a_sigmoid_out_of_its_range():
    spectrum = torch.linspace(-20, 20, 2000 * 257 * 2).reshape(1, -1, 257, 2)
    actual = run(compiled(torch.sigmoid, 257), spectrum)
    assert actual.min() > 0 and actual.max() <= 1
    np.testing.assert_allclose(actual, spectrum.sigmoid(), atol=6e-7)


def test_denormals_are_flushed_inside_and_the_callers_mode_is_kept():
    torch.set_flush_denormal(False)
    output = run(compiled(lambda x: x * 1e-20, 9), torch.full((1, 1, 9, 2), 1e-20))
    assert not output.any()
    assert np.float32(1e-20) * np.float32(1e-20) > 0


def test_compiles_for_aarch64():
    part = to_model_file(random_model("gtcrn-halo", 0), {}).part()
    code = compile_part(part, Target("aarch64-unknown-linux-gnu", "generic", "+neon")).code
    elf_machine_aarch64 = 183
    assert code[:4] == b"\x7fELF"
    assert code[18] == elf_machine_aarch64


def test_frames_of_the_wrong_size_never_reach_native_code():
    with pytest.raises(ValueError, match=r"need 18 values"):
        compiled(torch.tanh, 9).start().push(np.zeros((4, 8), np.complex64))


def test_an_operation_across_time_is_refused_by_the_tracer():
    with pytest.raises(NotImplementedError, match="cumsum"):
        trace(lambda x: x.cumsum(1), (9, 2), {})
