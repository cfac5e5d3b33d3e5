"""What a mixture may hold, and the named choices."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat

from secli.settings import Settings


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound must come first")
    return bounds


Share = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class MixSettings(Settings):
    """The defaults add one recorded noise to unchanged speech. Shares are probabilities."""

    snr_db: Range = (-5, 20)
    exact_snr: bool = False
    """Set the SNR against each piece of speech, not against the recordings it is cut from."""
    level_db: Range = (-36, -17)
    """RMS of the mixture, in dBFS."""
    rooms: Share = 0
    """Speech in a room. The target keeps the room, but for `drying`."""
    made_rooms: Share = 0
    """Rooms that are synthetic although responses are given."""
    far: Share = 0
    """A talker far off in a boomy room."""
    second_talker: Share = 0
    """Another voice, which the target keeps."""
    next_talker: Share = 0
    """Another voice takes over. Without it, a model takes a song that follows talk for noise."""
    drying: NonNegativeFloat = 0
    """How much faster the late echoes die in the target, in dB a second."""
    kept_rumble_db: float | None = None
    """The most that the target keeps below 50 Hz, against the rest. Any more counts as noise."""
    babble: Share = 0
    """A crowd of far voices instead of a recording, at times with clatter."""
    synthetic: Share = 0
    """Hiss, hum, whines or clatter instead of a recording."""
    voice_like: Share = 0
    """Chimes, beeps, sirens or steam instead of a recording."""
    interrupted: Share = 0
    """One of those starts part way, about as loud as the talker, who may stop."""
    more_noises: Annotated[float, Field(ge=0, le=0.9)] = 0
    """After each noise, the chance of one more."""
    rumble: Share = 0
    """The noise also gets the deep rumble of a vehicle, a building or wind."""
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Largest change of the speech's speed and pitch; noise changes three times as much."""
    colouring: Annotated[float, Field(ge=0, le=3)] = 0
    """Strength of the random equalisers, and of rooms and swells on the noise."""
    band_limited: Share = 0
    coded: Share = 0
    """The noisy side goes through a telephone line's 8 bits, or a thrifty codec."""
    clipped: Share = 0
    gain_control: Share = 0
    """A recorder evens out the level. Far talkers get it ten times as often."""
    scene_change: Share = 0
    """Another mixture takes over part way, up to 35 dB quieter."""
    muted: Share = 0
    """A stretch of digital silence."""
    pauses: Share = 0
    """A stretch of the speech is left out, at times all of it."""
    noise_alone: Share = 0
    clean: Share = 0


_WIDE = {
    "snr_db": (-4, 24),
    "rooms": 0.15,
    "babble": 0.17,
    "synthetic": 0.25,
    "more_noises": 0.45,
    "speed": 0.15,
    "colouring": 1,
    "band_limited": 0.08,
    "clipped": 0.02,
    "pauses": 0.15,
    "clean": 0.04,
}
MIX_PRESETS: dict[str, dict[str, Any]] = {
    "plain": {},
    "halo": {"snr_db": (-5, 15), "rooms": 1},
    "wide": _WIDE,
    "world": _WIDE
    | {"snr_db": (-5, 23), "rooms": 0.17, "made_rooms": 0.4, "far": 0.035, "second_talker": 0.04}
    | {"drying": 150, "kept_rumble_db": -20, "rumble": 0.25, "more_noises": 0.4}
    | {"babble": 0.14, "synthetic": 0.2, "voice_like": 0.07, "coded": 0.04, "gain_control": 0.025}
    | {"scene_change": 0.06, "muted": 0.01, "noise_alone": 0.01, "next_talker": 0.25}
    | {"interrupted": 0.025},
}
