"""What an exported file says about its own use, so that a program needs nothing beside it."""

import json

from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_settings import ClipSettings
from ..models.base.pretrained import VideoPreTrainedModel
from ..video.sampling import REFERENCE_FPS, SECONDS_PER_CLIP

_VERY_LONG_SECONDS = 1e9


def file_metadata(model: VideoPreTrainedModel, processor: VideoProcessor) -> dict[str, str]:
    settings = processor.settings()
    recipe = vars(settings) | (_resolved(settings) if isinstance(settings, ClipSettings) else {})
    recipe |= {name: getattr(model.config, name, None) for name in ("view_merging", "problem_type")}
    return {
        "id2label": json.dumps(model.config.id2label),
        "preprocessing": json.dumps({name: value for name, value in recipe.items() if value is not None}),
    }


def _resolved(settings: ClipSettings) -> dict[str, object]:
    """The values behind the names of the convention and the protocol."""
    rules = settings.rules
    return {
        "reference_fps": REFERENCE_FPS,
        "seconds_per_clip": SECONDS_PER_CLIP,
        "min_clips": settings.clips_for(0),
        "max_clips": settings.clips_for(_VERY_LONG_SECONDS),
        "shortest_edge": min(settings.covered_size),
        "covered_size": settings.covered_size,
        "long_side_rounding": rules.long_side_rounding,
        "interpolation": rules.interpolation,
        "antialias": rules.antialiases,
        "pixel_rounding": rules.pixel_rounding or "none",
        "num_crops": settings.crops_per_clip,
        "crop_rounding": rules.crop_rounding(settings.crops_per_clip),
    }
