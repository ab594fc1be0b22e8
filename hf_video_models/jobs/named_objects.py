"""Finding a tracker's first boxes by name, with a stock object detector."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from torchvision.transforms.v2 import functional as transforms
from transformers import AutoModelForObjectDetection, Pipeline, pipeline

from ..checkpoints.quiet import without_load_reports, without_weight_bars
from ..checkpoints.renaming import listed
from ..models.base.results import Box
from ..models.cswintt.first_boxes import checked_boxes
from ..video.picture_frames import Picture, as_frame

DEFAULT_DETECTOR = "facebook/detr-resnet-50"


class FoundObject(TypedDict):
    label: str
    score: float
    box: Box


def find_objects(
    frame: Picture,
    names: str | Sequence[str],
    detector: str | os.PathLike = DEFAULT_DETECTOR,
    *,
    threshold: float = 0.7,
    device: str | None = None,
) -> list[FoundObject]:
    """Find every object of a kind in one frame, the surest first. A tracker takes the result as its boxes.

    Args:
        frame: a picture, an array or a tensor.
        names: labels of the detector, such as `"person"`. If one is not found, the error says what was seen.
        detector: a model for transformers' `object-detection` pipeline.
        threshold: the least score.

    Example:
        >>> find_objects(next(iter(VideoReader("clip.mp4"))), "unicorn")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ValueError: facebook/detr-resnet-50 has no label 'unicorn'...
    """
    picture, names = as_frame(frame), [names] if isinstance(names, str) else names
    detect = _detector(os.fspath(detector), device)
    seen = sorted(detect(transforms.to_pil_image(picture), threshold=threshold), key=lambda one: -one["score"])
    counts = Counter(one["label"] for one in seen)
    sight = "It saw " + (", ".join(f"{label} ({count})" for label, count in counts.items()) or "nothing")
    known, labels = {_plain(label): label for label in detect.model.config.id2label.values() if label != "N/A"}, set()
    for name in names:
        if (label := known.get(_plain(name)) or known.get(_singular(_plain(name)))) is None:
            raise ValueError(f"{detector} has no label {name!r}. {sight}. Its labels are: {', '.join(known.values())}.")
        if label not in counts:
            raise ValueError(f"Found no {label} in the first frame. {sight}.")
        labels.add(label)
    found = [one for one in seen if one["label"] in labels]
    boxes = checked_boxes(found, picture)
    return [FoundObject(label=one["label"], score=one["score"], box=box) for one, box in zip(found, boxes, strict=True)]


@without_weight_bars()
def _detector(name: str, device: str | None) -> Pipeline:
    # A config can name an attention kernel on the Hub, which transformers would fetch and run.
    options = {"attn_implementation": "eager", "trust_remote_code": False}
    with without_load_reports():
        model, report = AutoModelForObjectDetection.from_pretrained(name, output_loading_info=True, **options)
    if report["missing_keys"]:
        raise ValueError(
            f"{name} is no trained object detector: it lacks the weights {listed(report['missing_keys'])}."
        )
    return pipeline("object-detection", model=model, image_processor=name, device=device, trust_remote_code=False)


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _singular(name: str) -> str:
    return "person" if name == "people" else name.removesuffix("s")
