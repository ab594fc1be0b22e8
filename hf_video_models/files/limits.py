"""Sizes past which input is refused at once. All lie well above real use."""

MAX_PICTURE_PIXELS = 1 << 26  # twice 8K
MAX_FRAMES_PER_CLIP = 1024
MAX_CROP_SIDE = 4096
MAX_VIEWS = 1024
MAX_VIDEO_SECONDS = 30 * 24 * 3600
MAX_PIXELS_PER_VIDEO = 1 << 30  # of all its views together
MAX_DOWNLOAD_BYTES = 64 << 30
MAX_DOWNLOAD_SECONDS = 12 * 3600
MAX_SILENCE_SECONDS = 60
MAX_ANNOTATION_BYTES = 1 << 30
MAX_TRACKED_FRAMES = 5_000_000
MAX_CANDIDATE_LABELS = 25_000


def require_within(what: str, amount: float, limit: float) -> None:
    if amount > limit:
        raise ValueError(f"{what} is {amount:,}, above the limit of {limit:,}.")
