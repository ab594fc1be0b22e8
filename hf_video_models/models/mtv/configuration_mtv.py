"""MTV's settings."""

from dataclasses import field

from ..base.base_config import ClassifierConfig, require_choice, require_heads, require_positive
from ..layers.token_merging import check_share

Grid = tuple[int, int, int]


class MTVConfig(ClassifierConfig):
    """The settings of an MTV model.

    The defaults are MTV-B (Ti/8 + S/4 + B/2). The first five lists have one entry per view, coarsest first.

    Args:
        tubelet_sizes: (frames, height, width).
        fusion: `"cross_view_attention"`, `"bottleneck"`, `"mlp"` or `"none"`.
        fusion_layers: where views are fused, counting from 0. By default the middle layer and the last.
        fusion_order: `"descending"` passes information from finer views to coarser ones, `"ascending"` the reverse.
        cross_attention_shape: whether the `"query"` view or the `"key"` view gives its width and head count.
        merge_axis: the global encoder joins the views on `"channel"`, or projects them to `global_hidden_size`
            and joins them on `"time"`.
        pooling: `"token"` uses class tokens; `"mean"`, `"max"`, `"sum"` and `"first"` pool without them.
        keep_spatiotemporal_features: run the global encoder at each patch position and pool afterwards.
        head_sizes: (nouns, verbs) for a model with two heads. Label `noun * verbs + verb` is that pair.
        token_merging: the share of its tokens that each layer of a view merges, outside training. Approximate.
        layer_scale, embedding_norm: what DINOv2 and CLIP add to a ViT. A start from one of those turns its own on.

    Example:
        >>> MTVConfig(num_frames=16, num_labels=10).num_labels
        10
    """

    model_type = "mtv"
    keys_to_ignore_at_inference = ["head_logits"]

    num_frames: int = 32
    tubelet_sizes: list[list[int]] = field(default_factory=lambda: [[8, 16, 16], [4, 16, 16], [2, 16, 16]])
    hidden_sizes: list[int] = field(default_factory=lambda: [192, 384, 768])
    num_attention_heads: list[int] = field(default_factory=lambda: [3, 6, 12])
    intermediate_sizes: list[int] = field(default_factory=lambda: [768, 1536, 3072])
    depths: list[int] = field(default_factory=lambda: [12, 12, 12])
    fusion: str = "cross_view_attention"
    fusion_layers: list[int] | None = None
    fusion_order: str = "descending"
    cross_attention_shape: str = "query"
    num_bottleneck_tokens: int = 4
    merge_axis: str = "channel"
    global_hidden_size: int = 768
    global_depth: int = 12
    global_num_attention_heads: int = 8
    global_intermediate_size: int = 3072
    pooling: str = "token"
    keep_spatiotemporal_features: bool = False
    head_sizes: list[int] | None = None
    token_merging: float = 0.0
    layer_scale: bool = False
    embedding_norm: bool = False
    hidden_act: str = "gelu_pytorch_tanh"

    def __post_init__(self, **kwargs: object) -> None:
        if self.fusion_layers is None and isinstance(self.depths, list):
            self.fusion_layers = sorted({max(max(self.depths) // 2 - 1, 0), max(self.depths) - 1})
        super().__post_init__(**kwargs)

    def default_num_labels(self) -> int:
        return self.head_sizes[0] * self.head_sizes[1] if self.head_sizes else super().default_num_labels()

    @property
    def num_views(self) -> int:
        return len(self.tubelet_sizes)

    @property
    def pooled_size(self) -> int:
        return sum(self.hidden_sizes) if self.merge_axis == "channel" else self.global_hidden_size

    @property
    def has_class_tokens(self) -> bool:
        return self.pooling == "token"

    @property
    def num_class_tokens(self) -> int:
        """Of each step of a view, and of the global encoder."""
        return 1 if self.has_class_tokens else 0

    @property
    def grids(self) -> list[Grid]:
        return self.grids_for(self.num_frames, *self.picture_size)

    def grids_for(self, num_frames: int, height: int, width: int) -> list[Grid]:
        """Each view's (steps, rows, columns)."""
        grids = [(num_frames // t, height // h, width // w) for t, h, w in self.tubelet_sizes]
        steps = [grid[0] for grid in grids]
        if min(map(min, grids)) < 1 or any(count % min(steps) or max(steps) % count for count in steps):
            raise ValueError(
                f"Tubelets of {self.tubelet_sizes} do not fit {num_frames} frames of {height}x{width} pixels. "
                f"Use a multiple of {max(size[0] for size in self.tubelet_sizes)} frames."
            )
        return grids

    def global_length(self, grids: list[Grid]) -> int:
        return (max if self.merge_axis == "channel" else sum)(grid[0] for grid in grids)

    @property
    def fused_layers(self) -> list[int]:
        return [] if self.fusion == "none" else sorted(self.fusion_layers or [])

    @property
    def fusion_path(self) -> list[int]:
        """The views in the order in which information passes through them."""
        return sorted(range(self.num_views), reverse=self.fusion_order == "descending")

    def check(self) -> None:
        super().check()
        for name in ("hidden_sizes", "num_attention_heads", "intermediate_sizes", "depths"):
            require_positive(f"{name} (one per view)", getattr(self, name), self.num_views)
        for tubelet in self.tubelet_sizes:
            require_positive("tubelet_sizes' entries", tubelet, 3)
        for width, num_heads in zip(self.hidden_sizes, self.num_attention_heads, strict=True):
            require_heads(width, num_heads)
        require_heads(self.pooled_size, self.global_num_attention_heads)
        require_choice("fusion", self.fusion, ("cross_view_attention", "bottleneck", "mlp", "none"))
        require_choice("fusion_order", self.fusion_order, ("descending", "ascending"))
        require_choice("cross_attention_shape", self.cross_attention_shape, ("query", "key"))
        require_choice("merge_axis", self.merge_axis, ("channel", "time"))
        require_choice("pooling", self.pooling, ("token", "mean", "max", "sum", "first"))
        for layer in self.fused_layers:
            require_choice("Each of fusion_layers", layer, range(max(self.depths)))
        check_share(self.token_merging)
        if self.token_merging and (not self.has_class_tokens or self.fusion == "mlp"):
            raise ValueError("Token merging needs class tokens, and a fusion other than mlp.")
        planes = {grid[1:] for grid in self.grids}
        if self.keep_spatiotemporal_features and (self.has_class_tokens or len(planes) > 1):
            raise ValueError('keep_spatiotemporal_features needs equal patch sizes and a pooling other than "token".')
        if self.head_sizes is not None:
            require_positive("head_sizes", self.head_sizes, 2)
            if self.num_labels != self.default_num_labels():
                raise ValueError(
                    f"head_sizes {self.head_sizes} make {self.default_num_labels()} labels, not {self.num_labels}. "
                    "For one head with other labels, pass head_sizes=None."
                )
