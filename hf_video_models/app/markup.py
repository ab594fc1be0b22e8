"""The parts of the page that are plain HTML."""

from ..encoders.adapters import gives_labels, reads_words
from ..models.base.results import Segment
from ..reports.pages import text
from ..reports.timed_results import segment_labels
from ..video.drawing import clock, colour_of
from .answers import Models, Served
from .visits import Job

_MOST_ROWS = 500

STYLE = """<style>
#player video, #track-frame img, .result-video video { max-height: 45vh; object-fit: contain; }
#track-frame img { cursor: crosshair; }
.note:not(:has(p)) { display: none; }
@media (max-width: 500px) { .tab-container button { padding: 0 0.45em !important; } }
.note progress { width: 100%; }
.note [role=alert] { color: var(--error-text-color); }
.segments { max-height: 60vh; overflow: auto; }
.segments table { width: 100%; font-size: var(--text-sm); }
.segments :is(table, tr, th, td) { border: none !important; padding: 0.3em !important; text-align: left; }
.segments tbody tr { cursor: pointer; border-top: 1px solid var(--border-color-primary) !important; }
.segments tbody tr:is(:hover, :focus) { background: var(--background-fill-secondary); }
.segments td:first-child { overflow-wrap: anywhere; }
.segments .lane { width: 35%; }
.segments .lane div { background: var(--border-color-primary); }
.segments .lane i { display: block; height: 0.8em; min-width: 2px; }
</style>"""

# Plays a row's segment, and pauses at its end.
PLAY_SEGMENTS = """
const play = (event) => {
    const row = event.target.closest("[data-start]"), video = document.querySelector("#player video");
    if (!row || !video || (event.key && event.key !== "Enter")) return;
    video.currentTime = Number(row.dataset.start);
    video.ontimeupdate = () => {
        if (video.currentTime < Number(row.dataset.end)) return;
        video.ontimeupdate = null;
        video.pause();
    };
    video.scrollIntoView({ block: "nearest" });
    video.play();
};
element.addEventListener("click", play);
element.addEventListener("keydown", play);
"""


def _plain(value: object) -> str:
    """Gradio's HTML component is a template, too."""
    return text(value).translate({ord(sign): f"&#{ord(sign)};" for sign in "${}`"})


def alert(message: str | None) -> str:
    return f'<p role="alert">{_plain(message)}</p>' if message else ""


def progress_bar(job: Job) -> str:
    if job.is_waiting:
        return "<p>Waiting for other jobs to end.</p><progress></progress>"
    if not job.share_done:
        return "<p>Working.</p><progress></progress>"
    return f'<p>{job.share_done:.0%} done.</p><progress value="{job.share_done:.2f}"></progress>'


def segment_table(shown: list[Segment], all_found: list[Segment], duration_seconds: float) -> str:
    if not shown:
        best = max((one["score"] for one in all_found), default=0)
        return f"<p>Nothing reaches this score. The best score is {best:.2f}.</p>"
    colours = {label: colour_of(number) for number, label in enumerate(segment_labels(all_found))}
    rows = "".join(_row(one, colours[one["label"]], duration_seconds) for one in shown[:_MOST_ROWS])
    head = "".join(f"<th>{name}</th>" for name in ("label", "start", "end", "score", ""))
    more = f" These are the first {_MOST_ROWS}, and the files have all {len(shown)}." if len(shown) > _MOST_ROWS else ""
    return (
        f"<p>Click a row to play it.{more}</p>"
        f'<div class="segments"><table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>'
    )


def _row(segment: Segment, colour: str, duration_seconds: float) -> str:
    start, end = segment["start"], segment["end"]
    cells = (_plain(segment["label"]), clock(start), clock(end), f"{segment['score']:.2f}")
    bar = f"margin-left:{start / duration_seconds:.1%};width:{(end - start) / duration_seconds:.1%};background:{colour}"
    return (
        f'<tr tabindex="0" data-start="{start:.3f}" data-end="{end:.3f}">'
        f'<td>{"</td><td>".join(cells)}</td><td class="lane"><div><i style="{bar}"></i></div></td></tr>'
    )


def about(models: Models) -> str:
    return "".join(
        f"<h4>{_plain(name)}</h4><p>{_abilities(served)}</p><p>{_plain(served.model.limits)}</p>"
        for name, served in models.items()
    )


def _abilities(served: Served) -> str:
    model = served.model
    if reads_words(model):
        return "It chooses among labels that you type in English, or else among the 400 actions of Kinetics."
    if not model.has_labels:
        return "It has no labels, and follows any object whose box you give it."
    labels = sorted(model.config.id2label.values(), key=str.casefold)
    verb = "chooses among" if gives_labels(model) else "looks for"
    return f"It {verb} these {len(labels)} labels: {_plain(', '.join(labels))}."
