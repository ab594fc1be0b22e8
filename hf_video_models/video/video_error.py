"""The error for any video that cannot be read."""


class VideoError(ValueError):
    """A video cannot give the frames that were asked for. The message names it and the cause.

    Example:
        >>> VideoReader("missing.mp4")
        Traceback (most recent call last):
        hf_video_models.video.video_error.VideoError: Cannot read video missing.mp4: No such file or directory.
    """

    @classmethod
    def of(cls, name: str, cause: object) -> VideoError:
        return cls(f"Cannot read video {name}: {cause}.")


class UnplayableError(Exception):
    """The cause alone, from code that does not know the video's name. It reaches the user as a `VideoError`."""
