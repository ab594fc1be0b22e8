"""CSWinTT's settings."""

from dataclasses import field
from typing import Any

from transformers import ResNetConfig

from ..base.base_config import VideoConfig, check_clip_shape, require_heads, require_positive


class CSWinTTConfig(VideoConfig):
    """The settings of a CSWinTT tracker.

    The defaults are the released model.

    Args:
        backbone_config: a `ResNetConfig`. Its last stage gives the tokens; the default is ResNet-50's first three.
        window_sizes: one per attention head, in tokens. All ones is plain pixel attention.
        search_translations: per head, how far the search map is rolled before it is cut into windows.
        cyclic_shifts: compare a query window with every cyclic shift of each key window, not just the window.
        spatial_mask: lower the scores of shifts by how far they move a window.
        biased_window_sizes: the window sizes that have a table of relative position biases.
        position_embeddings: add a learned vector for each token's position. The paper has none; small models
            learn much sooner with them.
        corner_loss_weight: of a cross-entropy on the corner maps, which is not in the paper either.
        confidence_loss_weight: above 0, boxes and confidence are learned together. The authors learn them in turn.

    Example:
        >>> CSWinTTConfig().search_size
        384
    """

    model_type = "cswintt"

    backbone_config: ResNetConfig = None  # a dict is converted, and None is a ResNet-50
    template_size: int = 128
    search_size: int = 384
    hidden_size: int = 256
    intermediate_size: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    decoder_attention_heads: int = 8
    window_sizes: list[int] = field(default_factory=lambda: [1, 2, 4, 8, 1, 2, 4, 8])
    search_translations: list[int] = field(default_factory=lambda: [0, 0, 0, 0, 0, 1, 2, 4])
    cyclic_shifts: bool = True
    spatial_mask: bool = True
    biased_window_sizes: list[int] = field(default_factory=lambda: [1, 2, 4])
    position_embeddings: bool = False
    corner_head_sizes: list[int] = field(default_factory=lambda: [256, 128, 64, 32])
    dropout: float = 0.1
    layer_norm_eps: float = 1e-5
    giou_loss_weight: float = 2.0
    l1_loss_weight: float = 5.0
    corner_loss_weight: float = 0.0
    confidence_loss_weight: float = 0.0

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "backbone_config" and not isinstance(value, ResNetConfig):
            value = ResNetConfig(**(value or {"depths": [3, 4, 6], "hidden_sizes": [256, 512, 1024]}))
        super().__setattr__(name, value)

    @property
    def num_attention_heads(self) -> int:
        return len(self.window_sizes)

    @property
    def feature_stride(self) -> int:
        backbone = self.backbone_config
        return (4 if backbone.downsample_in_first_stage else 2) * 2 ** len(backbone.depths)

    @property
    def map_sides(self) -> tuple[int, int, int]:
        """In tokens: the template, the online template and the search crop."""
        template = self.template_size // self.feature_stride
        return template, template, self.search_size // self.feature_stride

    @property
    def num_tokens(self) -> int:
        return sum(side * side for side in self.map_sides)

    def processor_settings(self) -> dict[str, object]:
        return {"template_size": self.template_size, "search_size": self.search_size}

    def check(self) -> None:
        super().check()
        for name in ("template_size", "search_size", "hidden_size", "encoder_layers", "decoder_layers"):
            require_positive(name, getattr(self, name))
        require_positive("window_sizes", self.window_sizes, len(self.window_sizes))
        check_clip_shape(1, max(self.template_size, self.search_size))
        require_heads(self.hidden_size, self.num_attention_heads)
        require_heads(self.hidden_size, self.decoder_attention_heads)
        if len(self.search_translations) != len(self.window_sizes):
            raise ValueError("window_sizes and search_translations must both have one entry per head.")
        for size in (self.template_size, self.search_size):
            for window in self.window_sizes:
                if size % (window * self.feature_stride):
                    raise ValueError(
                        f"Windows of {window} tokens of {self.feature_stride} pixels do not tile a crop of {size}."
                    )
