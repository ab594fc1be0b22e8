"""The model card that every saved folder carries."""

import os
import re
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from ..files.model_folders import CARD_NAME, staged_model_folder
from ..files.ownership import signed_card
from ..models.base.base_config import Settings, VideoConfig
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.weights import non_finite_weights
from .catalogue import CATALOGUE, Release, is_non_commercial
from .quiet import without_weight_bars
from .repositories import Repository

UNNAMED_DATA = "a custom data set"
_LABELS_SHOWN = 30


def as_text(text: object) -> str:
    """For a Markdown line or table cell: markup in the text is shown, not obeyed."""
    return re.sub(r"[^\w\s.,:;'\"/%+=?-]|_|:(?=//)", lambda match: f"&#{ord(match[0])};", " ".join(str(text).split()))


def build_card(
    model: VideoPreTrainedModel,
    processor: VideoProcessor,
    *,
    release: Release | None = None,
    dataset: str | None = None,
    measured: Settings | None = None,
) -> str:
    """`dataset` is a name, and `measured` holds scores on it, with their intervals and the count of `videos`."""
    config = model.config
    paper, snippet = model.paper, model.usage_example()
    architecture = as_text(model.architecture_name)
    origins = config.weights_origin or []
    if dataset and _could_be_private(dataset):
        dataset = UNNAMED_DATA
    dataset = dataset or (release.dataset if release else None)
    measured = measured or {}
    scores = {name: value for name, value in measured.items() if isinstance(value, float)}
    is_hub_dataset = bool(dataset and re.fullmatch(r"[\w.-]+/[\w.-]+", dataset))
    results = [
        EvalResult(model.task, dataset if is_hub_dataset else "custom", dataset, name, round(value, 6))
        for name, value in scores.items()
        if dataset and not measured.get("refitted")
    ]
    title = release.name if release else architecture
    data = ModelCardData(
        license=config.weights_license,
        library_name="transformers",
        pipeline_tag=model.hub_tag,
        tags=["hf-video-models", config.model_type, model.task, *([f"arxiv:{paper.arxiv_id}"] if paper else [])],
        base_model=[origin for origin in origins if origin not in CATALOGUE] or None,
        datasets=[dataset] if dataset and is_hub_dataset else None,
        model_name=title if results else None,
        eval_results=results or None,
    )

    summary = f"{architecture} for {model.task.replace('-', ' ')}."
    if release:
        summary += f" Converted from the {release.source} file <{release.url}>."
    elif origins:
        summary += f" Started from {as_text(', '.join(origins))}."
    if dataset:
        summary += f" Trained on {as_text(dataset)}."
    if is_non_commercial(config.weights_license):
        summary += f"\n\n**Non-commercial use only.** These weights are under {as_text(config.weights_license)}."
    sections = {
        "Use": snippet
        and f"With the `hf-video-models` package, import `hf_video_models` and leave out `trust_remote_code`.\n\n"
        f"```python\n{snippet}\n```",
        "Published scores": release
        and release.published
        and "The publishers' figures, in per cent. They were not measured with this folder.\n\n"
        + _table("score", release.published),
        "Measured scores": scores and _measured(scores, measured),
        "Labels": model.has_labels and _labels(config, release),
        "Preprocessing": _table("setting", processor.plain_settings()),
        "Limits": f"{model.limits} It inherits the gaps and biases of its training data.".strip(),
        "Citation": paper and f'"{paper.title}", <https://arxiv.org/abs/{paper.arxiv_id}>.',
    }
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    return signed_card(f"---\n{data.to_yaml()}\n---\n\n# {title}\n\n{summary}\n{body}")


def is_fine_tuned(source: str) -> bool:
    """Whether a folder's or a repository's card says that it was trained on the user's own videos."""
    card = Repository(source).file(CARD_NAME)
    return card is not None and f"Trained on {UNNAMED_DATA}." in card.read_text(encoding="utf-8", errors="replace")


def _could_be_private(name: str) -> bool:
    """A path or a URL, as opposed to a Hub id or plain words."""
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not os.path.lexists(name)
    return not is_hub_id and bool(re.search(r"[/\\~]", name))


def _measured(scores: dict[str, float], measured: Settings) -> str:
    rows = {}
    for name, value in scores.items():
        interval = measured.get(f"{name}_interval")
        rows[name] = f"{value:.4g}" + (f", from {interval[0]:.2g} to {interval[1]:.2g}" if interval else "")
    origin = "also guided the training"
    if measured.get("refitted"):
        origin = "a first run held out. These weights come from a second run, which learned from them too"
    return (
        f"On {measured.get('videos', 'the')} validation videos, which {origin}. "
        f"The ranges are 95% confidence intervals.\n\n{_table('score', rows)}"
    )


def _table(heading: str, rows: Settings) -> str:
    cells = (
        (as_text(name), as_text(f"{value:.4g}" if isinstance(value, float) else value)) for name, value in rows.items()
    )
    return f"| {heading} | value |\n|---|---|\n" + "\n".join(f"| {name} | {value} |" for name, value in cells)


def _labels(config: VideoConfig, release: Release | None) -> str:
    names = list(config.id2label.values())
    text = (
        f"{len(names)}: {', '.join(map(as_text, names[:_LABELS_SHOWN]))}{', ...' if len(names) > _LABELS_SHOWN else ''}"
    )
    if release and release.likely_labels and names[0] == "LABEL_0":
        text += f"\n\nTheir order is not documented. It is probably that of `--labels {release.likely_labels}`."
    return text


@without_weight_bars()
def save_model_folder(
    model: VideoPreTrainedModel, processor: VideoProcessor, folder: str | os.PathLike, **card_facts: Any
) -> None:
    """Weights, settings, code and card, all or nothing."""
    if broken := non_finite_weights(model.state_dict()):
        raise ValueError(f"Some weights are not finite, such as {broken[0]}, so the model was not saved.")
    with staged_model_folder(folder) as staged:
        model.save_pretrained(staged)
        processor.save_pretrained(staged)
        (staged / CARD_NAME).write_text(build_card(model, processor, **card_facts), encoding="utf-8")
