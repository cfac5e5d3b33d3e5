"""A file to be read, and what its bytes show that decoders do not say."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from secli.audio.envelope import Envelope
from secli.audio.pieces import Extent


@dataclass(frozen=True)
class Source:
    path: Path
    envelope: Envelope
    body: Extent
    """What is to be decoded: all between the envelope's tags, or one part of that."""
    is_torn: bool = False
    runs_on: bool = False
    """Whether samples go on past the size in a WAV's header."""
    has_lost_pages: bool = False
    links: tuple[Self, ...] = ()
    """The recordings that are chained in an Ogg file, if there are several."""

    @property
    def is_ogg(self) -> bool:
        return self.envelope.magic.startswith(b"OggS")

    def part(self, start: int, end: int) -> Self:
        return replace(self, body=Extent(self.body.file, start, end), links=())

    def with_pages_read(self) -> Self:
        from secli.audio.ogg import find_links

        links = tuple(
            replace(self.part(link.start, link.end), has_lost_pages=link.has_lost_pages)
            for link in find_links(self.body)
        )
        has_lost_pages = any(link.has_lost_pages for link in links)
        return replace(self, has_lost_pages=has_lost_pages, links=links if len(links) > 1 else ())
