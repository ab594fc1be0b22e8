"""The damaged times of a video, and how they are told to the user."""

from collections.abc import Iterable, Sequence

Span = tuple[float, float]

_SPANS_NAMED = 10


def joined_spans(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def damage_message(name: str, spans: Sequence[Span]) -> str:
    times = [f"from {start:.2f} to {end:.2f} s" for start, end in spans[:_SPANS_NAMED]]
    more = f" and in {len(spans) - _SPANS_NAMED} more places" if len(spans) > _SPANS_NAMED else ""
    return f"{name} is damaged or cut off {', '.join(times)}{more}. It was read as a player would show it."


def damage_record(spans: Sequence[Span]) -> dict[str, list[dict[str, float]]]:
    """What a video's JSON record gains if it is damaged."""
    return {"damaged": [{"start": start, "end": end} for start, end in spans]} if spans else {}
