"""What the configs of all our models share."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import Field, fields
from typing import Any, ClassVar, Protocol

from transformers import PreTrainedConfig

from ...files.limits import MAX_CROP_SIDE, MAX_FRAMES_PER_CLIP, require_within
from .adapters import offer_lora_targets

# By name, as users type them and as JSON stores them. The class that takes them checks them.
Settings = dict[str, Any]

_SPELLING_LIKENESS = 0.85
_NAMES_LISTED = 30
_SHORT_FORMS = {"lr": "learning_rate", "wd": "weight_decay", "bs": "batch_size"}


class Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field]]


def refuse_unknown(given: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in given:
        if name not in known:
            if likely := _likely_meant(name, known):
                raise ValueError(f"Unknown {kind} {name!r}. Did you mean {likely}?")
            listing = f"Known: {', '.join(sorted(known))}." if len(known) <= _NAMES_LISTED else "The docs list them."
            raise ValueError(f"Unknown {kind} {name!r}. {listing}")


def _likely_meant(name: str, known: Collection[str]) -> str | None:
    """A name that is misspelt, that is shortened (`lr`), or that lacks words (`epochs`, `batch_size`)."""
    stems = {word.rstrip("s") for word in _SHORT_FORMS.get(name.lower(), name.lower()).split("_")} - {"n"}
    # Of names that fit equally well, one about training is the likelier, and then the shortest.
    ranked = sorted(known, key=lambda other: ("train" not in other, len(other), other))
    candidates = (
        *difflib.get_close_matches(name, known, 1, _SPELLING_LIKENESS),
        *(other for other in ranked if stems <= {word.rstrip("s") for word in other.split("_")}),
        *difflib.get_close_matches(name, known, 1),
    )
    return next(iter(candidates), None)


def refuse_misspelt(given: Iterable[str], known: Collection[str], kind: str) -> None:
    """For places where transformers passes along options of its own, so that not every unknown name is wrong."""
    refuse_unknown(
        [name for name in given if difflib.get_close_matches(name, known, 1, _SPELLING_LIKENESS)], known, kind
    )


def refuse_idle(given: Collection[str], idle: Iterable[str], purpose: str) -> None:
    """A setting either acts or is refused."""
    if found := [name for name in idle if name in given]:
        raise ValueError(f"{found[0]} has no effect on {purpose}. Leave it out.")


def require_like_defaults(settings: Dataclass | type[Dataclass], values: Settings | None = None) -> None:
    """Where a dataclass's default is a number or a switch, a word in its place would fail far from its cause."""
    for setting in fields(settings):
        value = (vars(settings) if values is None else values).get(setting.name)
        is_numeric = isinstance(setting.default, bool | int | float) or str(setting.type).startswith(
            ("float |", "int | None")
        )
        if is_numeric and isinstance(value, str):
            expected = "true or false" if isinstance(setting.default, bool) else "a number"
            raise ValueError(f"{setting.name} must be {expected}, got {value!r}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}.")


def require_positive(name: str, value: object, length: int | None = None) -> None:
    """`value` is a positive integer or, given a `length`, a list of that many."""
    if length is None:
        if not isinstance(value, int) or isinstance(value, bool) or value < 1:
            raise ValueError(f"{name} must be a positive integer, got {value!r}.")
        return
    if not isinstance(value, list | tuple) or len(value) != length:
        raise ValueError(f"{name} must be a list of {length} positive integers, got {value!r}.")
    for item in value:
        require_positive(f"Each of {name}", item)


def require_heads(width: int, num_heads: int) -> None:
    if width % num_heads:
        raise ValueError(f"A width of {width} cannot be split among {num_heads} attention heads.")


def height_and_width(name: str, size: int | Sequence[int]) -> tuple[int, int]:
    sides: Sequence = size if isinstance(size, list | tuple) else [size, size]
    require_positive(f"{name} (height, width)", sides, 2)
    return sides[0], sides[1]


def check_clip_shape(num_frames: int, longest_side: int) -> None:
    require_within("num_frames", num_frames, MAX_FRAMES_PER_CLIP)
    require_within("The side of a model's picture", longest_side, MAX_CROP_SIDE)


def _as_lists(value: object) -> object:
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


class VideoConfig(PreTrainedConfig):
    """
    Args:
        weights_license: the Hub's identifier of the weights' licence. It stays with a fine-tuned model.
        weights_origin: the Hub ids or the catalogue name that the weights descend from; never a local path.
    """

    # The layers that peft adapts unless told otherwise. With the head among them, an adapter can learn new labels.
    lora_targets: ClassVar[tuple[str, ...]] = ("qkv", "classifier")

    label2id: dict[str, int] | None = None
    initializer_range: float = 0.02
    weights_license: str | None = None
    weights_origin: list[str] | None = None

    def __post_init__(self, **kwargs: object) -> None:
        refuse_misspelt(kwargs.keys() - {"num_labels"}, self.setting_names(), "config setting")
        super().__post_init__(**kwargs)
        if self.label2id is None:
            self.label2id = {label: index for index, label in self.id2label.items()}
        self.check()

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, _as_lists(value))  # as JSON returns them, so that a reloaded config is equal

    @classmethod
    def setting_names(cls) -> set[str]:
        return {field.name for field in fields(cls)} | {"num_labels"}

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Nothing to do: the model saves this file along with its own."""

    def to_dict(self) -> dict[str, object]:
        offer_lora_targets(self.model_type, self.lora_targets)  # peft calls this just before it looks them up
        return super().to_dict()

    def to_diff_dict(self) -> dict[str, object]:
        """transformers leaves out two numbered labels as its default, which is not ours."""
        return super().to_diff_dict() | {"id2label": dict(self.id2label)}

    def processor_settings(self) -> dict[str, object]:
        """Those that must agree with the model."""
        return {}

    def check(self) -> None:
        """Raise a `ValueError` for settings that make no model. `from_pretrained` can change them after `__init__`."""
        require_like_defaults(self)


class ClassifierConfig(VideoConfig):
    """Settings of every clip classifier.

    Args:
        view_merging: how test views become one answer: the mean of their `"logits"`, or the log of the mean
            of their `"probabilities"`.
        drop_path_rate: stochastic depth of the last layer; it rises linearly from 0.
        target_mean, target_std: of a regression's training targets. The head works on their standard scale, and
            `logits` are in the targets' own unit.
    """

    num_frames: int = 8
    image_size: int | list[int] = 224
    num_channels: int = 3
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-6
    drop_path_rate: float = 0.1
    classifier_dropout: float = 0.0
    label_smoothing: float = 0.0
    view_merging: str = "logits"
    target_mean: float = 0.0
    target_std: float = 1.0

    def __post_init__(self, **kwargs: object) -> None:
        if self.id2label is None:
            kwargs.setdefault("num_labels", self.default_num_labels())
        super().__post_init__(**kwargs)

    def default_num_labels(self) -> int:
        return 400

    def processor_settings(self) -> dict[str, object]:
        return {"num_frames": self.num_frames, "crop_size": self.image_size}

    @property
    def picture_size(self) -> tuple[int, int]:
        return height_and_width("image_size", self.image_size)

    @property
    def pooled_size(self) -> int:
        """The width of `pooler_output`."""
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        require_positive("num_frames", self.num_frames)
        check_clip_shape(self.num_frames, max(self.picture_size))
        require_choice("view_merging", self.view_merging, ("logits", "probabilities"))
