"""`python -m hf_video_cli`, which is what `torchrun` and `accelerate launch` start."""

from .main import main

main()
