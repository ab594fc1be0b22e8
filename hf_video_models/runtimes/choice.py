"""Choosing what runs a model."""

from importlib.util import find_spec

from ..extras import require_extra
from ..models.base.base_config import require_choice
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.runtime_steps import Runtime
from .openvino_runtime import OpenVinoRuntime, WhenItPays

RUNTIMES = ("torch", "openvino", "auto")
NEEDS_CALIBRATION = "In OpenVINO, int8 needs a few of your videos. Pass them as calibration (--calibration)."


def use_runtime(model: VideoPreTrainedModel, runtime: str) -> VideoPreTrainedModel:
    """Change, in place, what runs a model under `torch.no_grad()`. Training and attention maps stay in PyTorch.

    Args:
        runtime: `"torch"`; `"openvino"`, which runs on a CPU and needs the `fast` extra; or `"auto"`, which changes
            to OpenVINO, if it is installed, once a job on a CPU has run long enough to repay the conversion.

    Example:
        >>> model, processor = load_model("my_model", device="cpu")
        >>> next(classify_videos(use_runtime(model, "openvino"), processor, "clip.mp4"))["video"]
        'clip.mp4'
    """
    require_choice("runtime", runtime, RUNTIMES)
    if runtime == "openvino":
        require_openvino(model)
        return attached(model, OpenVinoRuntime())
    can_pay = runtime == "auto" and model.device.type == "cpu" and not model.is_quantised and find_spec("openvino")
    return attached(model, WhenItPays() if can_pay else None)


def require_openvino(model: VideoPreTrainedModel) -> None:
    require_extra("fast", "openvino")
    if model.device.type != "cpu":
        raise ValueError(f'OpenVINO runs on the CPU, but the model is on {model.device}. Pass device="cpu".')
    if model.is_quantised:
        raise ValueError(NEEDS_CALIBRATION)


def attached(model: VideoPreTrainedModel, runtime: Runtime | None) -> VideoPreTrainedModel:
    for part in model.modules():
        if isinstance(part, VideoPreTrainedModel):
            part.runtime = runtime
    return model
