"""Convert torchvision's Video Swin checkpoints, and compare logits with torchvision's own model."""

from pathlib import Path

import torch
from torchvision.models import video

from conversion.common import released, run
from hf_video_models.checkpoints.catalogue import CATALOGUE


def torchvision_logits(source: str, clips: torch.Tensor) -> torch.Tensor:
    if release := CATALOGUE.get(source):
        name, weights = (
            release.file_name,
            torch.hub.load_state_dict_from_url(str(release.download_url), check_hash=True, weights_only=True),
        )
    else:
        name, weights = Path(source).name, torch.load(source, weights_only=True)
    model = getattr(video, name[: len("swin3d_t")])()
    model.load_state_dict(weights)
    return model.eval()(clips.transpose(1, 2))


if __name__ == "__main__":
    run(__doc__, released("video_swin", "torchvision"), torchvision_logits)
