"""What microphones, lines and recorders do to a batch of sounds."""

from functools import lru_cache

import numpy as np
from scipy.fft import next_fast_len

from secli.audio.framing import Samples
from secli.data.device import Device, Rows
from secli.data.draws import Draws, Values

BLOCKS_PER_SECOND = 50
_LOWEST_HZ, _POINTS_PER_OCTAVE, _OCTAVES = 31.25, 64, 10
_OCTAVE = np.arange(_OCTAVES * _POINTS_PER_OCTAVE + 1) / _POINTS_PER_OCTAVE
_RIPPLES = np.arange(1, 25)
_RIPPLE_WAVES = np.cos(np.pi * _RIPPLES[:, None] * _OCTAVE / _OCTAVES)
_GAIN_CONTROL_BLOCKS = 16
_CODED_BAND_BINS = 8


def rms(samples: Samples) -> float:
    return float(np.sqrt(samples @ samples / len(samples)))


def from_db(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def source_length(length: int, speed: float) -> int:
    """About how many samples fill `length` when played at `speed`; quick to transform."""
    return length if speed == 1 else int(next_fast_len(int(length * speed), real=True))


@lru_cache(maxsize=4)
def _axes(device: Device, rate: int, length: int) -> tuple[Rows, Rows]:
    hertz = np.fft.rfftfreq(length, 1 / rate)
    octave = np.log2((hertz / _LOWEST_HZ).clip(1, 2**_OCTAVES))
    return device.floats(hertz), device.take(np.rint(octave * _POINTS_PER_OCTAVE).astype(np.int64))


class Effects:
    """For sounds of one length. Gains apply to spectra; envelopes, to samples."""

    def __init__(self, device: Device, rate: int, length: int) -> None:
        self.device, self.rate, self.length = device, rate, length
        self.hertz, self._curve_points = _axes(device, rate, length)
        self._block = rate // BLOCKS_PER_SECOND
        self._blocks = -(-length // self._block)

    def equaliser(self, draws: Draws, ripple_db: Values, tilt_db_per_octave: Values) -> Rows:
        """Random smooth gains."""
        counts = draws.uniform(3, len(_RIPPLES)).astype(int)[:, None]
        ripples = draws.normal(len(_RIPPLES)) * (counts >= _RIPPLES) * np.sqrt(1.4 / counts)
        decibels = np.einsum("rk,kp->rp", ripples * ripple_db[:, None], _RIPPLE_WAVES)
        decibels += tilt_db_per_octave[:, None] * np.maximum(_OCTAVE, draws.uniform(0, 4)[:, None])
        gains = 10 ** ((decibels - decibels.max(1, keepdims=True)) / 20)
        return self.device.floats(gains)[:, self._curve_points]

    def low_pass(self, top_hz: Values, slope_hz: Values | float) -> Rows:
        column = self.device.column
        return ((column(top_hz) - self.hertz) / column(slope_hz)).clip(0, 1)

    def band_limit(self, draws: Draws) -> Rows:
        """The gains of a telephone line, a codec, or a lower sample rate."""
        usual = np.array([3500, 4000, 4000, 5500])[draws.uniform(0, 4).astype(int)]
        top = np.where(draws.uniform() < 0.7, usual, draws.uniform(3000, 0.49 * self.rate))
        bottom = np.where(draws.uniform() < 0.3, draws.uniform(100, 350), 1e-3)
        high_pass = (self.hertz / self.device.column(bottom)).clip(0, 1) ** 3
        return self.low_pass(top, draws.uniform(20, 400)) * high_pass

    def with_less_rumble(self, spectra: Rows, most_db: float) -> Rows:
        """Turns down what lies below any voice, until it is at most `most_db` against the rest."""
        deep = spectra * ((60 - self.hertz) / 20).clip(0, 1)
        rest, levels = spectra - deep, self.device.levels
        return rest + deep * (levels(rest) * from_db(most_db) / (levels(deep) + 1e-12)).clip(0, 1)

    def envelope(self, knots: Rows, length: int | None = None) -> Rows:
        """Straight lines between evenly spaced values."""
        length = length or self.length
        step = -(-length // (knots.shape[1] - 1))
        rise = (knots[:, 1:] - knots[:, :-1])[..., None] * (self.device.count(step) / step)
        return (knots[:, :-1, None] + rise).reshape(len(knots), -1)[:, :length]

    def gap(self, start: Values, end: Values, length: int | None = None) -> Rows:
        """An envelope that is zero between two shares of the length, with short fades outside."""
        time = np.linspace(0, 1, self._blocks + 1)
        heard = (time < start[:, None]) | (time > end[:, None])
        return self.envelope(self.device.floats(heard), length)

    def ending(self, draws: Draws, length: int | None = None) -> Rows:
        """An envelope that falls to zero part way, where another sound takes over."""
        return self.gap(draws.uniform(0.15, 0.7), np.ones(len(draws)), length)

    def swell(self, draws: Draws, length: int) -> Rows:
        """An envelope that wanders, as with passing traffic or gusts."""
        steps = draws.normal(self._blocks // 4 + 2)
        memory, depth = np.exp(-draws.log_uniform(0.03, 1)), draws.uniform(0.2, 1)
        for knot in range(1, steps.shape[1]):
            steps[:, knot] = memory * steps[:, knot - 1] + np.sqrt(1 - memory**2) * steps[:, knot]
        return self.envelope(self.device.floats(np.exp(steps * depth[:, None])), length)

    def gain_control(self, draws: Draws, samples: Rows) -> Rows:
        """The envelope with which a laptop or a camera evens out the level, pauses included."""
        device, past = self.device, _GAIN_CONTROL_BLOCKS
        power = (self._in_blocks(samples, past, 1) ** 2).mean(-1)
        decay = device.column(draws.uniform(0.6, 0.95))
        recent = sum(
            decay**age * power[:, past - age : power.shape[1] - age] for age in range(past)
        ) * (1 - decay)
        floor = device.levels(samples) ** 2 * device.column(draws.gain(-35, -15) ** 2) + 1e-9
        return self.envelope((recent + floor) ** device.column(draws.uniform(-0.5, -0.25)))

    def companded(self, draws: Draws, samples: Rows) -> Rows:
        """Through the 8 bits of a telephone line, at some level."""
        device, xp = self.device, self.device.xp
        unit = device.levels(samples) * device.column(draws.gain(22, 45)) / 255 + 1e-12
        words = (xp.log1p(abs(samples) / unit) * (127 / np.log(256).item())).round()
        return xp.sign(samples) * xp.expm1(words * (np.log(256).item() / 127)) * unit

    def transform_coded(self, draws: Draws, samples: Rows) -> Rows:
        """Through a thrifty codec, which rounds each band by its level and drops the faint ones."""
        device, xp, block = self.device, self.device.xp, self._block
        blocks = self._in_blocks(samples, 1, 1)
        taper = xp.sin((device.count(2 * block) + 0.5) * (np.pi / 2 / block))
        spectra = device.spectra(xp.concatenate([blocks[:, :-1], blocks[:, 1:]], -1) * taper)
        kept = block // _CODED_BAND_BINS * _CODED_BAND_BINS
        bands = spectra[..., :kept].reshape(*spectra.shape[:2], -1, _CODED_BAND_BINS)
        power = (abs(bands) ** 2).mean(-1)[..., None]
        step = power**0.375 * power.mean(-2)[..., None] ** 0.125 + 1e-12
        step = step * device.column(draws.uniform(0.15, 0.7))[..., None, None]
        rounded = ((bands.real / step).round() + 1j * (bands.imag / step).round()) * step
        frames = device.samples(rounded.reshape(*spectra.shape[:2], -1), 2 * block) * taper
        joined = frames[:, :-1, block:] + frames[:, 1:, :block]
        return joined.reshape(len(samples), -1)[:, : self.length]

    def _in_blocks(self, samples: Rows, before: int, after: int) -> Rows:
        """With blocks of silence around them."""
        padded = self.device.zeros(len(samples), (before + self._blocks + after) * self._block)
        padded[:, before * self._block : before * self._block + self.length] = samples
        return padded.reshape(len(samples), -1, self._block)
