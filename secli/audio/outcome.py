"""What came of rewriting one file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from secli.audio.recording import Damage, Recording


@dataclass
class Rewritten:
    seconds: float = 0.0
    """Of its longest sound track."""
    clipped: int = 0
    damage: list[Damage] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The tracks that the output could not hold."""

    @classmethod
    def of(cls, sounds: Sequence[Recording], clipped: int) -> Self:
        seconds = max(sound.length / sound.rate for sound in sounds)
        return cls(
            seconds, clipped, sorted({spot for sound in sounds for spot in sound.damage or ()})
        )

    def __add__(self, later: Rewritten) -> Rewritten:
        moved = [Damage(self.seconds + spot.seconds, spot.cause) for spot in later.damage]
        return Rewritten(
            self.seconds + later.seconds,
            self.clipped + later.clipped,
            self.damage + moved,
            self.left_out + later.left_out,
        )
