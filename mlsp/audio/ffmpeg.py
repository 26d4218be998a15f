"""Decoding through FFmpeg: MP3, M4A, and whatever libsndfile cannot read or finds damaged.

Packets are placed by their time stamps, so a damaged one leaves a gap and moves nothing. MP3 and
raw AAC have none, and files that were joined restart theirs, so there the packets are counted.
"""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.audio.info import CUT_SHORT, AudioInfo, Decoded, PacketIndex, Span

# No playlists: a file must never make FFmpeg open another, or an address.
_OPTIONS = {
    "format_whitelist": "aac,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv",
    "protocol_whitelist": "file",
}
_FRAMED = ("mp3", "aac")
_PACKETS_PER_LANDMARK = 400
_RUN_UP_SECONDS = 1.0  # A packet leans on those before it, so decoding starts early.
_JITTER_SECONDS = 0.015  # Some containers round their time stamps.
_START_UP_SECONDS = 0.1
_LEAST_MISSING_SECONDS = 0.25
_PADDING_FRAMES = 1152
_MOST_ERRORS_IN_A_ROW = 1000


class _Run(NamedTuple):
    start: int
    samples: np.ndarray


def probe(path: Path, *, joined: bool = False) -> AudioInfo:
    """Describe a file from its packets, as headers of compressed audio often mislead."""
    with _open(path) as stream:
        codec, tick = stream.codec_context, float(stream.time_base)
        rate, channels, name = codec.sample_rate, codec.channels, codec.codec.canonical_name
        counted = joined or stream.container.format.name in (*_FRAMED, "wav")
        stated = round((stream.duration or 0) * tick * rate)
        comment = stream.container.metadata.get("comment", "")
        if counted:
            index, last_tick = _index(stream)
        else:
            starts = np.fromiter((start for start, _ in _timed_packets(stream, 0)), np.int64)
            if (np.diff(starts) * tick < -_RUN_UP_SECONDS).any():
                return probe(path, joined=True)
            index, last_tick = None, int(starts.max(initial=0))
    # Only decoding shows how much of the last packets is padding.
    last_packet = round(last_tick * tick * rate)
    frames = 0
    for first in (max(last_packet - rate, 0), 0):
        runs = _runs(path, index, first, None, rate, channels)
        if frames := max((start + samples.shape[1] for start, samples in runs), default=0):
            break
    if 0 < frames - stated < _PADDING_FRAMES:
        frames = stated
    # Without time stamps, the stated length is only a guess from the bit rate.
    is_cut = not counted and stated - frames > _LEAST_MISSING_SECONDS * rate
    fault = CUT_SHORT if is_cut else ""
    return AudioInfo(rate, frames, channels, name, comment, fault, needs_ffmpeg=True, index=index)


def read(path: Path, info: AudioInfo, first: int, last: int) -> Decoded:
    """Samples ``first`` up to ``last``."""
    samples = np.zeros((info.channels, last - first), np.float32)
    gaps: list[Span] = []
    reached = first
    for start, run in _runs(path, info.index, first, last, info.sample_rate, info.channels):
        low, high = max(start, reached), min(start + run.shape[1], last)
        if low < high:
            samples[:, low - first : high - first] = run[:, low - start : high - start]
            gaps.append((reached, low))
            reached = high
    gaps.append((reached, last))
    # A codec may give nothing for a moment where its stream starts, or starts again.
    may_restart = info.index is not None and not info.index.is_damaged
    lost = [
        (low, high)
        for low, high in gaps
        if (high - low) / info.sample_rate
        > (_START_UP_SECONDS if may_restart or low == 0 else _JITTER_SECONDS)
    ]
    return Decoded(samples, lost)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Any]:
    # FFmpeg's AAC parser would hide where the demuxer stepped over damage.
    options = _OPTIONS | ({"fflags": "+noparse"} if path.suffix.lower() == ".aac" else {})
    try:
        with av.open(f"file:{path.absolute()}", container_options=options) as container:
            stream = next(iter(container.streams.audio), None)
            codec = stream.codec_context if stream else None
            if not (codec and codec.sample_rate and codec.channels):
                raise MlspError(f"{path}: cannot be read as audio (it holds no known codec).")
            yield stream
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged, or is not audio"
        raise MlspError(f"{path}: cannot be read as audio ({cause}).") from error


def _packets(stream: Any) -> Iterator[Any]:
    """The packets from here on. After an error, the demuxer looks for the next good one."""
    errors, position = 0, -1
    while errors < _MOST_ERRORS_IN_A_ROW:
        try:
            for packet in stream.container.demux(stream):
                if packet.size:
                    if packet.pos != position:
                        errors, position = 0, packet.pos
                    yield packet
            return
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            errors += 1


def _timed_packets(stream: Any, first_tick: int) -> Iterator[tuple[int, Any]]:
    """Packets from ``first_tick`` or earlier, each with its start."""
    origin = max(stream.start_time or 0, 0)
    early = first_tick
    while early > 0:  # A seek into damage can fail, or land after it.
        with contextlib.suppress(av.FFmpegError):
            stream.container.seek(origin + early, stream=stream)
            landed = next(_packets(stream), None)
            if landed and landed.pts is not None and landed.pts - origin <= first_tick:
                stream.container.seek(origin + early, stream=stream)
                break
        early = 2 * early - first_tick - round(1 / stream.time_base)
        if early <= 0:
            stream.container.seek(origin, stream=stream)
    following = 0
    for packet in _packets(stream):
        start = following if packet.pts is None else packet.pts - origin
        following = start + (packet.duration or 0)
        yield start, packet


def _pages_in_place(packets: Iterator[tuple[int, Any]], slack: int) -> Iterator[tuple[int, Any]]:
    """FFmpeg dates the Ogg page after a hole from the page before it. The next one knows better."""
    pages = (list(page) for _, page in itertools.groupby(packets, key=lambda found: found[1].pos))
    for page, following in itertools.pairwise(itertools.chain(pages, [[]])):
        end = page[-1][0] + (page[-1][1].duration or 0)
        gap = following[0][0] - end if following else 0
        yield from ((start + (gap if gap > slack else 0), packet) for start, packet in page)


def _counted_packets(stream: Any, index: PacketIndex, first_tick: int) -> Iterator[tuple[int, Any]]:
    """The same for a stream that has an index."""
    passed = [position for position, start in index.starts.items() if 0 < start <= first_tick]
    if passed and stream.container.format.name in _FRAMED:
        stream.container.seek(passed[-1], unsupported_byte_offset=True)
    starts, start = dict(index.starts), 0
    for packet in _packets(stream):
        if packet.pos not in index.junk:
            start = starts.pop(packet.pos, start)  # Ogg's packets share their page's position.
            yield start, packet
            start += packet.duration or 0


def _index(stream: Any) -> tuple[PacketIndex, int]:
    """Count through a stream. Returns the index, and the start of the last packet."""
    framed, is_aac = stream.container.format.name in _FRAMED, stream.container.format.name == "aac"
    starts: dict[int, int] = {}
    junk, aac_header = set(), b""
    start = last_start = good_ticks = good_bytes = good_packets = lost_bytes = tag_end = 0
    follows_junk, is_damaged, following = False, False, None
    for packet in _packets(stream):
        position, duration = packet.pos, packet.duration or 0
        if framed and following is not None and position - following > packet.size:
            lost_bytes += position - following  # The demuxer stepped over it.
            follows_junk = True
        following = position + packet.size
        header = bytes(memoryview(packet)[:3])
        if is_aac:  # Rubble often has its sync word, but seldom the same settings after it.
            aac_header = aac_header or header
            header = header if header == aac_header else b""
        if framed and (position < tag_end or header < b"\xff\xe0"):
            tag_end = max(tag_end, position + _tag_bytes(bytes(packet)))
            lost_bytes += packet.size if position >= tag_end else 0
            junk.add(position)
            follows_junk = True
            continue
        if not good_packets:
            start = (packet.pts or 0) - max(stream.start_time or 0, 0)
        elif lost_bytes and duration:  # Judged by the bit rate so far, in whole frames.
            start += round(lost_bytes * good_ticks / good_bytes / duration) * duration
            is_damaged = True
        if not starts or follows_junk or (framed and good_packets % _PACKETS_PER_LANDMARK == 0):
            starts[position] = start
        last_start, lost_bytes, follows_junk = start, 0, False
        start += duration
        good_ticks += duration
        good_bytes += packet.size
        good_packets += 1
    return PacketIndex(starts, frozenset(junk), is_damaged), last_start


def _tag_bytes(content: bytes) -> int:
    """How far tags reach, where files were joined. They take no time, unlike damage."""
    if (at := content.find(b"ID3", 0, 4096)) >= 0 and content[at + 3 : at + 4] in b"\2\3\4":
        size = sum(byte << 7 * place for place, byte in enumerate(content[at + 9 : at + 5 : -1]))
        return at + 10 + size
    return len(content) if content.startswith((b"TAG", b"APETAGEX")) else 0


def _runs(
    path: Path, index: PacketIndex | None, first: int, last: int | None, rate: int, channels: int
) -> Iterator[_Run]:
    """The unbroken stretches that cover the samples from ``first`` up to ``last``."""
    with _open(path) as stream:
        codec = stream.codec_context
        layout = codec.layout if codec.channels == channels else f"{channels}c"
        placed = _frames(stream, index, first / rate, None if last is None else last / rate)
        for run_start, run in itertools.groupby(placed, key=lambda found: found[0]):
            queue = av.AudioFifo()
            for _, frame in run:
                frame.pts = None
                queue.write(frame)
            if queue.samples:
                yield _Run(round(run_start * rate), _as_array(queue.read(), layout, rate))


def _as_array(frame: Any, layout: Any, rate: int) -> np.ndarray:
    """Float32 (channels, frames). A joined file may change its rate or channels part way."""
    form = frame.format.name, frame.sample_rate, frame.layout.nb_channels
    channels = av.AudioLayout(layout).nb_channels
    if form == ("fltp", rate, channels):
        return np.asarray(frame.to_ndarray())
    converter = av.AudioResampler("flt", layout, rate)
    parts = [
        part.to_ndarray()[0] for part in (*converter.resample(frame), *converter.resample(None))
    ]
    return np.concatenate([np.zeros(0, np.float32), *parts]).reshape(-1, channels).T


def _frames(
    stream: Any, index: PacketIndex | None, first: float, last: float | None
) -> Iterator[tuple[float, Any]]:
    """Decoded frames, each with the second at which its unbroken run began."""
    tick = float(stream.time_base)
    first_tick = round((first - _RUN_UP_SECONDS) / tick)
    last_tick = np.inf if last is None else (last + 2 * _JITTER_SECONDS) / tick
    if index:
        packets = _counted_packets(stream, index, first_tick)
    else:
        packets = _timed_packets(stream, first_tick)
        if stream.container.format.name == "ogg":
            packets = _pages_in_place(packets, round(_START_UP_SECONDS / tick))
    decode = stream.codec_context.decode
    run_start, expected, run_form = 0.0, np.inf, None
    for start, packet in packets:
        if start > last_tick:
            return
        is_early = start + (packet.duration or 0) < first_tick
        if is_early and not packet.has_sidedata("new_extradata"):
            continue
        try:
            frames = decode(packet)
        except av.FFmpegError:
            continue
        for number, frame in enumerate(frames):
            stamp, packet_stamp = frame.pts, packet.pts
            trimmed = 0 if stamp is None or packet_stamp is None else stamp - packet_stamp
            second = expected if number else (start + trimmed) * tick
            form = frame.sample_rate, frame.format.name, frame.layout.nb_channels
            if form != run_form or abs(second - expected) > _JITTER_SECONDS:
                run_start, expected, run_form = second, second, form
            expected += frame.samples / frame.sample_rate
            yield run_start, frame
