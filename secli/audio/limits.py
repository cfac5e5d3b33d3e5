"""The audio that secli takes. The limits lie well beyond real recordings."""

from secli.errors import SecliError

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_CHANNELS = 256


def check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise SecliError(f"a rate of {rate:,} Hz is outside {MIN_RATE:,} to {MAX_RATE:,} Hz")


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise SecliError(f"{channels:,} channels are outside 1 to {MAX_CHANNELS}")
