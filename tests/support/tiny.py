"""A tiny model of each type, with inputs and data for it."""

import torch

from hf_video_models.checkpoints.labels import label_settings
from hf_video_models.checkpoints.model_card import save_model_folder
from hf_video_models.models.auto import TASK_MODELS
from tests.support.videos import COLOURS, coloured_frames, write_sequences, write_untrimmed

_CLIP = {"num_frames": 4, "image_size": 32, "drop_path_rate": 0.0, "classifier_dropout": 0.0}
_SWIN = _CLIP | {"embed_dim": 8, "depths": [2, 2], "num_attention_heads": [1, 2], "window_size": [2, 4, 4]}
CONFIGS = {
    "time_sformer": _CLIP
    | {"patch_size": 8, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32},
    "video_swin": _SWIN,
    "mtv": _CLIP
    | {
        "tubelet_sizes": [[4, 8, 8], [2, 8, 8]],
        "hidden_sizes": [8, 16],
        "num_attention_heads": [1, 2],
        "intermediate_sizes": [16, 32],
        "depths": [2, 2],
        "global_depth": 1,
        "global_num_attention_heads": 2,
        "global_intermediate_size": 16,
    },
    "cswintt": {
        "backbone_config": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "layer_type": "basic"},
        "template_size": 32,
        "search_size": 64,
        "hidden_size": 24,
        "intermediate_size": 32,
        "encoder_layers": 2,
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
        "window_sizes": [1, 2, 4],
        "search_translations": [0, 1, 2],
        "corner_head_sizes": [8],
        "dropout": 0.0,
    },
    "self_detr": {
        "backbone_config": _SWIN | {"model_type": "video_swin", "num_labels": 2},
        "hidden_size": 64,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "num_queries": 5,
        "dropout": 0.0,
    },
}
MODEL_TYPES = list(CONFIGS)
CLASSIFIER_TYPES = MODEL_TYPES[:3]
BOX = (20, 10, 16, 16)
# Settings of a TimeSformer.
QUICK_TO_EXPORT = {"attention_type": "space_only", "num_hidden_layers": 1}


def tiny_config(model_type, **settings):
    labels = {} if settings.keys() & {"num_labels", "head_sizes"} else label_settings(list(COLOURS))
    return TASK_MODELS[model_type].config_class(**CONFIGS[model_type] | labels | settings)


def tiny_model(model_type, **settings):
    """No weight is left at zero, so that every path shows in the output."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(1)
        model = TASK_MODELS[model_type](tiny_config(model_type, **settings))
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


def tiny_processor(model, **settings):
    own = {"cswintt": {}, "self_detr": {"frame_stride": 2, "step_seconds": 0.16, "window_steps": 16, "threshold": 0.0}}
    return model.video_processor_class(
        **model.config.processor_settings() | own.get(model.config.model_type, {"frame_stride": 2}) | settings
    )


def save_tiny(model_type, folder, **settings):
    model = tiny_model(model_type, **settings)
    save_model_folder(model, tiny_processor(model), folder)
    return str(folder)


def tiny_inputs(model_type, batch=2):
    if model_type == "cswintt":
        sides = {"template": 32, "online_template": 32, "search": 64}
        mask = (torch.arange(64) < 41).expand(batch, 64, 64)
        return {role: torch.randn(batch, 3, side, side) for role, side in sides.items()} | {"search_mask": mask}
    if model_type == "self_detr":
        return {"features": torch.randn(batch, 10, 16)}
    return {"pixel_values": torch.randn(batch, 4, 3, 32, 32)}


def tiny_labels(model_type, batch=2):
    if model_type == "cswintt":
        return 0.3 + 0.2 * torch.rand(batch, 4)
    if model_type == "self_detr":
        return [
            {"class_labels": torch.tensor([index % 2]), "segments": 0.3 + 0.2 * torch.rand(1, 2)}
            for index in range(batch)
        ]
    return torch.arange(batch) % 2


def answer(output):
    """All of a model's predictions, as (batch, numbers)."""
    names = ("logits", "pred_boxes", "confidence_logits", "pred_segments")
    return torch.cat([output[name].reshape(len(output[name]), -1).float() for name in names if name in output], dim=1)


def data_for(model_type, clips, folder):
    if model_type == "cswintt":
        return write_sequences(folder)
    return write_untrimmed(folder) if model_type == "self_detr" else clips


def save_colour_judge(folder, frame_stride=2):
    """A classifier that really tells blue from red: its head is set from the features of one clip of each."""
    model = tiny_model("video_swin")
    processor = tiny_processor(model, frame_stride=frame_stride)
    with torch.no_grad():
        blue, red = model.base_model(**processor([coloured_frames(label, 0) for label in COLOURS])).pooler_output
        direction = 4 * (red - blue) / (red - blue).square().sum()
        model.classifier.weight.copy_(torch.stack([-direction, direction]))
        model.classifier.bias.copy_(-model.classifier.weight @ (red + blue) / 2)
    save_model_folder(model, processor, folder)
    return str(folder)
