"""The Gradio app: a tab for each thing that the given models can do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..checkpoints.loading import load_model
from ..extras import require_extra
from ..tasks.known_tasks import task_named

if TYPE_CHECKING:
    import gradio

MAX_UPLOAD = "200mb"
_FORGET_FILES_AFTER_SECONDS = 3600
# A fixed height on the component itself would cut off its upload and record buttons.
_STYLE = "[id$=-video] video, #track-result video { height: 280px !important; }"


def build_app(models: Sequence[str], **settings: Any) -> "gradio.Blocks":
    """The demo as Gradio blocks, to launch with options of your own or to mount in a larger site.

    Args:
        models: folders, Hub ids or catalogue names. There is a tab for each thing that they can do.
        settings: those of `load_model`.

    Example:
        >>> build_app(["my_model", "my_tracker"]).title
        'Video models'
    """
    require_extra("demo", "gradio", "matplotlib")
    import gradio

    from .tabs import TABS, Models

    by_tab: dict[str, Models] = {}
    for name in models:
        model, processor = load_model(name, **settings)
        short = str(name).rstrip("/\\").replace("\\", "/").rpartition("/")[2]  # visitors see no local paths
        for title in task_named(model.task).app_tabs:
            choices = by_tab.setdefault(title, {})
            choices[f"{short} ({len(choices) + 1})" if short in choices else short] = model, processor
    with gradio.Blocks(
        title="Video models", analytics_enabled=False, delete_cache=(_FORGET_FILES_AFTER_SECONDS,) * 2
    ) as app:
        gradio.Markdown("# Video models\nUpload or record a video, and see what a model makes of it.")
        for title, build in TABS.items():
            if title in by_tab:
                with gradio.Tab(title):
                    build(by_tab[title])
    return app


def launch_app(
    models: Sequence[str],
    *,
    host: str | None = "127.0.0.1",
    port: int | None = None,
    block: bool = True,
    **settings: Any,
) -> "gradio.Blocks":
    """Serve the demo in the browser, as `hf-video demo` does.

    Args:
        models, settings: as for `build_app`.
        host: with None, Gradio's environment decides, as on a Space.
        port: by default 7860, or the next free one.
        block: wait until the server is stopped. Otherwise the caller closes the app that is returned.

    Example:
        >>> launch_app(["my_model"], port=free_port, block=False).close()
        * Running on local URL:  http://127.0.0.1:...
    """
    app = build_app(models, **settings)
    app.launch(
        prevent_thread_lock=not block,
        server_name=host,
        server_port=port,
        max_file_size=MAX_UPLOAD,
        share=False,
        ssr_mode=False,
        footer_links=[],
        css=_STYLE,
    )
    return app
