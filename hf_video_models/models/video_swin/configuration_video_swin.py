"""Video Swin's settings."""

from dataclasses import field

from transformers.backbone_utils import BackboneConfigMixin

from ..base.base_config import ClassifierConfig, require_choice, require_heads, require_positive


class VideoSwinConfig(BackboneConfigMixin, ClassifierConfig):
    """The settings of a Video Swin model.

    The defaults are Video Swin-T. Sizes of patches and windows are (frames, height, width).

    Args:
        embed_dim: the first stage's width; each later stage doubles it.
        attention_type: `"joint"` windows span time. `"factorized"` follows each spatial attention with a temporal
            one, and `"split"` puts `num_temporal_layers` on top of a spatial model; their windows are one step long.
        shift_mode: along which axes every second layer moves its windows: `"space_time"`, `"space"` or `"none"`.
        scramble_shrunk_bias: where a window shrinks to fit a small input, use the corner of the full window's
            bias matrix, as the authors' code does, and not the tokens' true offsets.
        out_features, out_indices: the stages that `VideoSwinBackbone` returns.

    Example:
        >>> VideoSwinConfig(num_frames=16, num_labels=10).num_labels
        10
    """

    model_type = "video_swin"

    num_frames: int = 32
    patch_size: list[int] = field(default_factory=lambda: [2, 4, 4])
    embed_dim: int = 96
    depths: list[int] = field(default_factory=lambda: [2, 2, 6, 2])
    num_attention_heads: list[int] = field(default_factory=lambda: [3, 6, 12, 24])
    window_size: list[int] = field(default_factory=lambda: [8, 7, 7])
    mlp_ratio: float = 4.0
    attention_type: str = "joint"
    num_temporal_layers: int = 2
    shift_mode: str = "space_time"
    scramble_shrunk_bias: bool = True
    layer_norm_eps: float = 1e-5
    classifier_dropout: float = 0.5
    view_merging: str = "probabilities"

    def __post_init__(self, **kwargs: object) -> None:
        out_features, out_indices = kwargs.pop("out_features", None), kwargs.pop("out_indices", None)
        super().__post_init__(**kwargs)
        self.set_output_features_output_indices(out_features, out_indices)

    @classmethod
    def setting_names(cls) -> set[str]:
        return super().setting_names() | {"out_features", "out_indices"}

    @property
    def stage_names(self) -> list[str]:
        return ["stem", *(f"stage{number}" for number in range(1, len(self.depths) + 1))]

    @property
    def hidden_sizes(self) -> list[int]:
        return [self.embed_dim << stage for stage in range(len(self.depths))]

    @property
    def hidden_size(self) -> int:
        return self.hidden_sizes[-1]

    @property
    def pooled_size(self) -> int:
        return self.hidden_size

    @property
    def num_hidden_layers(self) -> int:
        return sum(self.depths)

    @property
    def attention_window(self) -> tuple[int, int, int]:
        frames, height, width = self.window_size
        return frames if self.attention_type == "joint" else 1, height, width

    def check(self) -> None:
        super().check()
        require_positive("embed_dim", self.embed_dim)
        require_positive("patch_size", self.patch_size, 3)
        require_positive("window_size", self.window_size, 3)
        require_positive("depths", self.depths, len(self.depths) if isinstance(self.depths, list) else 4)
        require_positive("num_attention_heads", self.num_attention_heads, len(self.depths))
        for width, num_heads in zip(self.hidden_sizes, self.num_attention_heads, strict=True):
            require_heads(width, num_heads)
        require_choice("attention_type", self.attention_type, ("joint", "factorized", "split"))
        require_choice("shift_mode", self.shift_mode, ("space_time", "space", "none"))
