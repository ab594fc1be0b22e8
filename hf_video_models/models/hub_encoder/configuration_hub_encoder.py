"""The settings of a wrapped stock model."""

from ..base.base_config import ClassifierConfig, Settings, require_choice, require_positive
from .towers import ClassifierTower, ImageTextTower, Tower, tower_class

# The slowest waves over a clip's frames: a steady change, and a change that comes back.
NUM_WAVES = 2


class HubEncoderConfig(ClassifierConfig):
    """The settings of a stock transformers model under one of our heads. `load_model` makes them.

    Args:
        stock_config: the stock model's own config, as a dictionary.
        hidden_size: the width of its features.
        head: `"linear"`; `"text"`, which compares a clip with the names of the labels; or `"none"`.

    Example:
        >>> HubEncoderConfig(stock_config={"model_type": "dinov2", "hidden_size": 384}, hidden_size=384).head_size
        1152
    """

    model_type = "hub_encoder"
    has_no_defaults_at_init = True
    lora_targets = ("q_proj", "v_proj", "query", "value", "qkv", "classifier")

    stock_config: dict | None = None
    hidden_size: int = 768
    head: str = "linear"
    drop_path_rate: float = 0.0

    def default_num_labels(self) -> int:
        return 2

    @property
    def stock_settings(self) -> Settings:
        if self.stock_config is None:
            raise ValueError("This config has no stock_config. Make the model with load_model(HUB_ID).")
        return self.stock_config

    @property
    def tower_class(self) -> type[Tower]:
        return tower_class(self.stock_settings["model_type"], self.stock_settings.get("architectures"))

    @property
    def is_stock_classifier(self) -> bool:
        return self.tower_class is ClassifierTower

    @property
    def pooled_size(self) -> int:
        return self.hidden_size

    @property
    def head_size(self) -> int:
        """The width of what a linear head reads: the frames' mean and, where there are frames, their waves."""
        return self.hidden_size * (1 + NUM_WAVES if self.tower_class.has_frame_features else 1)

    def check(self) -> None:
        super().check()
        require_positive("hidden_size", self.hidden_size)
        require_choice("head", self.head, ("linear", "text", "none"))
        if self.drop_path_rate:
            raise ValueError("drop_path_rate has no effect on a stock model. Pass drop_path_rate=0.")
        if self.head == "text" and not issubclass(self.tower_class, ImageTextTower):
            raise ValueError("Only a video-text or image-text model can compare a clip with texts.")
