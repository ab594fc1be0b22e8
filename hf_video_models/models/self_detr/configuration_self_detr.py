"""Self-DETR's settings."""

from ..base.backbones import BACKBONES
from ..base.base_config import ClassifierConfig, VideoConfig, require_choice, require_heads, require_positive

INPUT_NORM_GROUPS = 32
# What only the paper's transformer has.
TRANSFORMER_SETTINGS = (
    *("num_attention_heads", "intermediate_size", "encoder_layers", "decoder_layers", "relative_attention"),
    *("max_relative_distance", "class_cost", "l1_cost", "iou_cost", "l1_loss_weight", "auxiliary_loss", "guidance"),
    *("encoder_feedback_weight", "decoder_feedback_weight", "encoder_aggregation", "feedback_direction"),
)


class SelfDetrConfig(VideoConfig):
    """The settings of a Self-DETR detector.

    The defaults are the author's for THUMOS14 on two-stream I3D features.

    Args:
        backbone_config: the config of a frozen clip encoder of ours, whose width then is `feature_size`.
        dense_proposals: in place of the paper's transformer, a pyramid of convolutions in which every position
            proposes a segment. It learns from far fewer actions. `hf-video init` turns it on.
        dense_stride, dense_levels: how many steps the first level averages, and the number of levels, each half as
            long as the last. The first training sets both from the actions' lengths, unless they were changed.
        dense_members: how many pyramids are averaged.
        channel_dropout, feature_noise: what dense proposals' standardised features get in training.
        encoder_feedback_weight, decoder_feedback_weight: 0 turns that feedback off.
        encoder_aggregation: how the encoder's maps become one: their matrix `"product"`, their `"average"`,
            or the `"last"`.
        guidance: what self-attention is drawn to: the `"cross_attention"` guidance of the paper, the `"identity"`,
            or just a high `"diversity"`.
        feedback_direction: `"guidance_first"` is KL(guidance ‖ attention), as in the code;
            `"attention_first"` is the paper's formula.
        relative_attention: add a learned bias for each distance to the self-attentions.

    Example:
        >>> SelfDetrConfig(feature_size=768, num_labels=5).num_queries
        40
    """

    model_type = "self_detr"
    lora_targets = ("query", "value", "linear", "classifier")

    backbone_config: ClassifierConfig | None = None
    feature_size: int = 2048
    dense_proposals: bool = False
    dense_stride: int = 1
    dense_levels: int = 6
    dense_members: int = 3
    channel_dropout: float = 0.3
    feature_noise: float = 0.3
    hidden_size: int = 256
    num_attention_heads: int = 8
    intermediate_size: int = 1024
    encoder_layers: int = 2
    decoder_layers: int = 4
    num_queries: int = 40
    dropout: float = 0.1
    layer_norm_eps: float = 1e-5
    relative_attention: bool = False
    max_relative_distance: int = 64
    class_cost: float = 6.0
    l1_cost: float = 5.0
    iou_cost: float = 2.0
    focal_alpha: float = 0.25
    class_loss_weight: float = 2.0
    l1_loss_weight: float = 5.0
    iou_loss_weight: float = 2.0
    auxiliary_loss: bool = True
    encoder_feedback_weight: float = 5.0
    decoder_feedback_weight: float = 5.0
    encoder_aggregation: str = "product"
    guidance: str = "cross_attention"
    feedback_direction: str = "guidance_first"

    def __post_init__(self, **kwargs: object) -> None:
        if self.id2label is None:
            kwargs.setdefault("num_labels", 20)
        if self.backbone_config is not None:
            self.feature_size = self.backbone_config.pooled_size
        super().__post_init__(**kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        # Our model types are not in transformers' tables where the package is absent.
        if name == "backbone_config" and isinstance(value, dict):
            require_choice("The backbone's model_type", value.get("model_type"), BACKBONES)
            value = BACKBONES[value["model_type"]].config_class(**value)
        super().__setattr__(name, value)

    def processor_settings(self) -> dict[str, object]:
        backbone = self.backbone_config
        clips = {} if backbone is None else {"num_frames": backbone.num_frames, "crop_size": backbone.image_size}
        return clips | {"dense_windows": self.dense_proposals}

    def check(self) -> None:
        super().check()
        for name in (
            "feature_size",
            "hidden_size",
            "num_attention_heads",
            "encoder_layers",
            "decoder_layers",
            "num_queries",
            "dense_stride",
            "dense_levels",
            "dense_members",
        ):
            require_positive(name, getattr(self, name))
        if not self.dense_proposals:
            require_heads(self.hidden_size, self.num_attention_heads)
        if not self.dense_proposals and self.hidden_size % INPUT_NORM_GROUPS:
            raise ValueError(f"hidden_size must be a multiple of {INPUT_NORM_GROUPS}, got {self.hidden_size}.")
        require_choice("encoder_aggregation", self.encoder_aggregation, ("product", "average", "last"))
        require_choice("guidance", self.guidance, ("cross_attention", "identity", "diversity"))
        require_choice("feedback_direction", self.feedback_direction, ("guidance_first", "attention_first"))
