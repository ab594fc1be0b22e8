from .checkpoints.cache import pretrained
from .checkpoints.convert import convert_checkpoint
from .checkpoints.starts import from_image_model
from .models.auto import register_models
register_models()
