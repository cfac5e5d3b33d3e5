import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from model_cases import restored
from video_cases import TINY

from secli.errors import SecliError
from secli.models.architectures.av_tasnet import AudioVisualConfig, PReLU
from secli.models.loading import random_model
from secli.models.registry import PRESETS, build_model
from secli.search.run import resolve_search
from secli.search.space import Space

LEARNED = TINY | {"basis": "learned", "kernel": 40, "visual": 128, "visual_width": 0.5}
SPACE = Space(resolve_search("av", {}, [])[1])


def parameters(config):
    with torch.device("meta"):
        return sum(weight.numel() for weight in build_model(config).parameters())


def inputs(length, seed=0):
    generator = torch.Generator().manual_seed(seed)
    mouths = torch.randint(256, (1, -(-length // 640), 88, 88), generator=generator)
    return torch.randn(1, length, generator=generator), mouths.to(torch.uint8)


def test_the_papers_two_sizes():
    assert parameters(PRESETS["av-baseline"]) == 22_045_952
    assert parameters(PRESETS["av-searched"]) == 2_924_932


@given(st.sampled_from(list(SPACE.points())))
def test_every_configuration_has_the_size_of_the_formula(point):
    e, b, r, x, ratio, v = point
    h, lips = round(b * ratio), {128: 108_256, 256: 11_199_168}[v]
    expected = 82 * e + 2 * e * b + v * b + r * x * (2 * b * h + 7 * h + 2) + lips
    config = SPACE.model(PRESETS["av-baseline"], point)
    assert parameters(config) == expected
    assert parameters(config | {"width": 0.25}) < expected / 10


@pytest.mark.parametrize("config", [TINY, LEARNED], ids=["fourier", "learned"])
@pytest.mark.parametrize("length", [1, 640, 2001])
@torch.no_grad()
def test_the_output_has_the_inputs_length_and_follows_its_level(config, length):
    model, (noisy, mouths) = random_model(config, seed=0), inputs(length)
    output = model(noisy, mouths).samples
    assert output.shape == noisy.shape and output.square().sum() <= 1.01 * noisy.square().sum()
    assert torch.allclose(model(noisy / 1000, mouths).samples * 1000, output, atol=1e-3)
    assert not model(0 * noisy, mouths).samples.any()


@torch.no_grad()
def test_only_the_control_does_without_pictures():
    (noisy, mouths), (_, others) = inputs(3200), inputs(3200, seed=1)
    model, control = random_model(LEARNED, 0), random_model(LEARNED | {"visual": 0}, 0)
    assert not torch.allclose(model(noisy, mouths).samples, model(noisy, others).samples)
    assert torch.equal(control(noisy, mouths).samples, control(noisy).samples)
    with pytest.raises(SecliError, match="needs a video"):
        model(noisy)


def test_an_untrained_narrow_lip_encoder_does_not_amplify_a_flicker():
    """If it does, its vectors are noise to the network, which learns to do without them."""
    torch.manual_seed(0)
    config = AudioVisualConfig(architecture="av-tasnet", visual=128, width=0.25, mouth_pooling=4)
    lips, mouths = build_model(config.model_dump()).lips, 50 * torch.randn(2, 25, 88, 88)
    with torch.no_grad():
        vectors, flickered = lips(mouths), lips(mouths + 5 * torch.randn_like(mouths))
    assert (flickered - vectors).std(1).mean() < 0.5 * vectors.std(1).mean()


def test_prelu_is_the_same_in_training():
    x, layer = torch.linspace(-3, 3, 13), PReLU()
    assert torch.allclose(layer.train()(x), layer.eval()(x))


def test_a_kernel_must_fit_the_pictures():
    with pytest.raises(SecliError, match="kernel must"):
        build_model(TINY | {"kernel": 100})


@pytest.mark.parametrize("config", [TINY, LEARNED | {"visual": 0}], ids=["fourier", "control"])
def test_onnx_export_takes_any_length(secli, tmp_path, config):
    from secli.export.trace import to_model_file
    from secli.graph.model_file import write_model

    write_model(tmp_path / "a.secli", to_model_file(random_model(config, seed=0), {}))
    assert secli("export", tmp_path / "a.secli", "-o", tmp_path / "a.onnx").exit_code == 0
    assert b"av_onnx.py" not in (tmp_path / "a.onnx").read_bytes()
    session, given = onnxruntime.InferenceSession(tmp_path / "a.onnx"), inputs(6000)
    given[0][:, :3000] = 0  # silence, where the floors under powers matter
    (output,) = session.run(None, {x.name: y.numpy() for x, y in zip(session.get_inputs(), given)})
    with torch.no_grad():
        expected = restored(tmp_path / "a.secli")(*given).samples.numpy()
    assert np.abs(output - expected).max() < 1e-4
