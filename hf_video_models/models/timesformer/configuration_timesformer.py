"""TimeSformer's settings."""

from ..base.base_config import ClassifierConfig, require_choice, require_heads, require_positive
from ..layers.token_merging import check_share

# For each scheme: the token groups of the attentions that it adds to a ViT layer, and those of the ViT's own.
ATTENTION_SCHEMES = {
    "divided_space_time": (("time",), "space"),
    "joint_space_time": ((), "clip"),
    "space_only": ((), "space"),
    "sparse_local_global": (("quadrant",), "parity"),
    "axial": (("time", "row"), "column"),
}


class TimeSformerConfig(ClassifierConfig):
    """The settings of a TimeSformer model.

    The defaults are TimeSformer-B on 8 frames of 224 pixels, with divided attention.

    Args:
        attention_type: a key of `ATTENTION_SCHEMES`.
        attention_order: whether the added attentions run before the ViT's own (`"time_first"`), after it
            (`"space_first"`), or on the same input (`"parallel"`).
        position_embeddings: `"space_time"`, `"space"` or `"none"`. Space-only attention never embeds time.
        token_merging: the share of its tokens that each layer merges, outside training. Approximate.
        layer_scale, embedding_norm: what DINOv2 and CLIP add to a ViT. A start from one of those turns its own on.

    Example:
        >>> TimeSformerConfig(num_frames=16, num_labels=10).num_labels
        10
    """

    model_type = "time_sformer"

    patch_size: int = 16
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    attention_type: str = "divided_space_time"
    attention_order: str = "time_first"
    position_embeddings: str = "space_time"
    token_merging: float = 0.0
    layer_scale: bool = False
    embedding_norm: bool = False

    @property
    def pooled_size(self) -> int:
        return self.hidden_size

    @property
    def grid_size(self) -> tuple[int, int]:
        height, width = self.picture_size
        return height // self.patch_size, width // self.patch_size

    @property
    def embeds_time(self) -> bool:
        return self.position_embeddings == "space_time" and self.attention_type != "space_only"

    def check(self) -> None:
        super().check()
        for name in ("patch_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"):
            require_positive(name, getattr(self, name))
        require_heads(self.hidden_size, self.num_attention_heads)
        require_choice("attention_type", self.attention_type, ATTENTION_SCHEMES)
        require_choice("attention_order", self.attention_order, ("time_first", "space_first", "parallel"))
        require_choice("position_embeddings", self.position_embeddings, ("space_time", "space", "none"))
        check_share(self.token_merging)
        if self.token_merging and self.attention_type in ("axial", "sparse_local_global"):
            raise ValueError(f"Token merging destroys the rows and columns that {self.attention_type} attention needs.")
        if min(self.grid_size) < 1:
            raise ValueError(f"image_size {self.image_size} is smaller than a patch of {self.patch_size} pixels.")

    @classmethod
    def get_config_dict(cls, *args: object, **kwargs: object) -> tuple[dict[str, object], dict[str, object]]:
        """Also reads the config of a stock `timesformer`, whose settings have the same names."""
        saved, unused = super().get_config_dict(*args, **kwargs)
        if saved.get("model_type") == "timesformer":
            saved = {name: value for name, value in saved.items() if name in cls.setting_names()}
            saved |= {"model_type": cls.model_type, "is_stock_checkpoint": True}
            if "id2label" not in saved:
                saved["num_labels"] = 2
        return saved, unused

    def __post_init__(self, **kwargs: object) -> None:
        kwargs.pop("is_stock_checkpoint", None)
        super().__post_init__(**kwargs)
