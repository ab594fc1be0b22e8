"""The Gradio app: a tab for each thing that the given models can do."""

from collections.abc import Sequence
from typing import Any

from ..checkpoints.loading import load_model
from ..extras import require_extra

MAX_UPLOAD = "200mb"
_FORGET_FILES_AFTER_SECONDS = 3600
# A fixed height on the component itself would cut off its upload and record buttons.
_STYLE = "[id$=-video] video, #track-result video { height: 280px !important; }"


def build_app(models: Sequence[str], **loading: Any) -> Any:
    require_extra("demo", "gradio", "matplotlib")
    import gradio

    from .app_tabs import TABS

    by_task: dict[str, dict[str, Any]] = {}
    for name in models:
        model, processor = load_model(name, **loading)
        # Visitors see no local paths.
        choices = by_task.setdefault(model.task, {})
        short = str(name).rstrip("/\\").replace("\\", "/").rpartition("/")[2]
        choices[f"{short} ({len(choices) + 1})" if short in choices else short] = model, processor
    with gradio.Blocks(
        title="Video models", analytics_enabled=False, delete_cache=(_FORGET_FILES_AFTER_SECONDS,) * 2
    ) as app:
        gradio.Markdown("# Video models\nUpload or record a video, and see what a model makes of it.")
        for title, task, build in TABS:
            if task in by_task:
                with gradio.Tab(title):
                    build(by_task[task])
    return app


def launch(models: Sequence[str], *, host: str | None = "127.0.0.1", port: int | None = None, **loading: Any) -> None:
    """With `host=None`, Gradio's environment decides, as on a Space."""
    build_app(models, **loading).launch(
        server_name=host,
        server_port=port,
        max_file_size=MAX_UPLOAD,
        share=False,
        ssr_mode=False,
        footer_links=[],
        css=_STYLE,
    )
