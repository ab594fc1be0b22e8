"""The manual's pages, and the files that their examples name."""

import re
import shutil
from pathlib import Path

from hf_video_models.checkpoints.catalogue import DEFAULT_TRACKER
from tests.support.checkpoints import file_bytes, official_swin
from tests.support.image_models import save_image_model
from tests.support.shared import ROOT
from tests.support.stock_models import save_object_detector
from tests.support.tiny import save_tiny
from tests.support.videos import write_label_folders, write_sequences, write_untrimmed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_users_files(video, clips, tiny, stock):
    """Tiny models stand in for the downloads, since a folder comes before a name."""
    Path("checkpoint.pth").write_bytes(file_bytes(official_swin()))
    save_image_model("swin", "microsoft/swin-tiny-patch4-window7-224")
    save_object_detector("facebook/detr-resnet-50")
    for name in ("clip.mp4", "match.mp4"):
        shutil.copy(video, name)
    for name, source in {
        "holiday": clips / "test" / "red",
        "microsoft/xclip-base-patch32": stock("xclip")[0],
        "facebook/dinov2-small": stock("dinov2")[0],
        "start": tiny("video_swin"),
        "my_timesformer": tiny("time_sformer"),
        "my_tracker": tiny("cswintt"),
        DEFAULT_TRACKER: tiny("cswintt"),
        "my_detector": tiny("self_detr"),
    }.items():
        shutil.copytree(source, name)
    save_tiny("video_swin", "my_model", depths=[1, 1])  # shifted windows would make each export several times as slow
    write_label_folders("my_videos")
    write_untrimmed(Path("my_actions"))
    rows = [f"{path},{path.parent.name},0,0.3\n" for path in sorted(Path("my_videos").glob("*/*.mp4"))]
    Path("clips.csv").write_text("".join(["video,verb,t0,t1\n", *rows]))
    write_sequences(Path("my_sequences"))
