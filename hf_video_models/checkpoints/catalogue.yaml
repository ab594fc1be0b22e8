# One record for each released checkpoint; catalogue.py describes the fields.
# Scores are the publishers' own, in per cent.

- name: video-swin-tiny-k400
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_tiny_patch244_window877_kinetics400_1k.pth
  license: apache-2.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 78.8}
  config: {embed_dim: 96, depths: [2, 2, 6, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-small-k400
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_small_patch244_window877_kinetics400_1k.pth
  license: apache-2.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 80.6}
  config: {embed_dim: 96, depths: [2, 2, 18, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-base-k400
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_base_patch244_window877_kinetics400_1k.pth
  license: apache-2.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 80.6}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.3, num_labels: 400}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-base-22k-k400
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_base_patch244_window877_kinetics400_22k.pth
  license: apache-2.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 82.7}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.2, num_labels: 400}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-base-22k-k600
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_base_patch244_window877_kinetics600_22k.pth
  license: apache-2.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 84.0}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.2, num_labels: 600}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-base-ssv2
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_base_patch244_window1677_sthv2.pth
  license: apache-2.0
  dataset: Something-Something v2
  labels: something-something-v2
  published: {top-1: 69.6}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [16, 7, 7], num_frames: 32, drop_path_rate: 0.4, num_labels: 174}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 1, paper_crops: 3, sampling: segments}

- name: video-swin-base-22k-window16-k400
  architecture: video_swin
  source: official
  url: https://github.com/SwinTransformer/storage/releases/download/v1.0.4/swin_base_patch244_window1677_kinetics400_22k.pth
  license: apache-2.0
  dataset: Kinetics-400
  labels: kinetics-400
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [16, 7, 7], num_frames: 32, drop_path_rate: 0.2, num_labels: 400}
  protocol: {convention: video_swin, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-tiny-k400-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-tiny-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb/swin-tiny-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb_20220930-241016b2.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 241016b2
  labels: kinetics-400
  published: {top-1: 78.9}
  config: {embed_dim: 96, depths: [2, 2, 6, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-small-k400-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-small-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb/swin-small-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb_20220930-e91ab986.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: e91ab986
  labels: kinetics-400
  published: {top-1: 80.54}
  config: {embed_dim: 96, depths: [2, 2, 18, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.2, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-base-k400-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-base-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb/swin-base-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb_20220930-182ec6cc.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 182ec6cc
  labels: kinetics-400
  published: {top-1: 80.57}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.3, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-large-22k-k400-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-large-p244-w877_in22k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb/swin-large-p244-w877_in22k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb_20220930-78ad8b11.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 78ad8b11
  labels: kinetics-400
  published: {top-1: 83.46}
  config: {embed_dim: 192, depths: [2, 2, 18, 2], num_attention_heads: [6, 12, 24, 48], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.4, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-large-22k-k700-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-large-p244-w877_in22k-pre_16xb8-amp-32x2x1-30e_kinetics700-rgb/swin-large-p244-w877_in22k-pre_16xb8-amp-32x2x1-30e_kinetics700-rgb_20220930-f8d74db7.pth
  license: apache-2.0
  dataset: Kinetics-700
  sha256_prefix: f8d74db7
  labels: kinetics-700
  published: {top-1: 75.92}
  config: {embed_dim: 192, depths: [2, 2, 18, 2], num_attention_heads: [6, 12, 24, 48], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.4, num_labels: 700}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-small-k710-mmaction2
  architecture: video_swin
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/swin/swin-small-p244-w877_in1k-pre_32xb4-amp-32x2x1-30e_kinetics710-rgb/swin-small-p244-w877_in1k-pre_32xb4-amp-32x2x1-30e_kinetics710-rgb_20230612-8e082ff1.pth
  license: apache-2.0
  dataset: Kinetics-710
  sha256_prefix: 8e082ff1
  labels: kinetics-710
  published: {top-1: 76.9}
  config: {embed_dim: 96, depths: [2, 2, 18, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.2, num_labels: 710}
  protocol: {convention: mmaction2, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: video-swin-tiny-k400-torchvision
  architecture: video_swin
  source: torchvision
  url: https://download.pytorch.org/models/swin3d_t-7615ae03.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 7615ae03
  labels: kinetics-400
  published: {top-1: 77.7}
  config: {embed_dim: 96, depths: [2, 2, 6, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: torchvision, frame_stride: 2, paper_clips: 12, paper_crops: 1}

- name: video-swin-small-k400-torchvision
  architecture: video_swin
  source: torchvision
  url: https://download.pytorch.org/models/swin3d_s-da41c237.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: da41c237
  labels: kinetics-400
  published: {top-1: 79.5}
  config: {embed_dim: 96, depths: [2, 2, 18, 2], num_attention_heads: [3, 6, 12, 24], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: torchvision, frame_stride: 2, paper_clips: 12, paper_crops: 1}

- name: video-swin-base-k400-torchvision
  architecture: video_swin
  source: torchvision
  url: https://download.pytorch.org/models/swin3d_b_1k-24f7c7c6.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 24f7c7c6
  labels: kinetics-400
  published: {top-1: 79.4}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: torchvision, frame_stride: 2, paper_clips: 12, paper_crops: 1}

- name: video-swin-base-22k-k400-torchvision
  architecture: video_swin
  source: torchvision
  url: https://download.pytorch.org/models/swin3d_b_22k-7c6ae6fa.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 7c6ae6fa
  labels: kinetics-400
  published: {top-1: 81.6}
  config: {embed_dim: 128, depths: [2, 2, 18, 2], num_attention_heads: [4, 8, 16, 32], window_size: [8, 7, 7], num_frames: 32, drop_path_rate: 0.1, num_labels: 400}
  protocol: {convention: torchvision, frame_stride: 2, paper_clips: 12, paper_crops: 1}

- name: timesformer-base-k400
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/g5t24we9gl5yk88/TimeSformer_divST_8x32_224_K400.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 77.9}
  config: {attention_type: divided_space_time, num_frames: 8, image_size: 224, num_labels: 400}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 1, paper_crops: 3}

- name: timesformer-hr-k400
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/6f0x172lpqy3oxt/TimeSformer_divST_16x16_448_K400.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 79.6}
  config: {attention_type: divided_space_time, num_frames: 16, image_size: 448, num_labels: 400}
  protocol: {convention: timesformer, frame_stride: 16, paper_clips: 1, paper_crops: 3}

- name: timesformer-long-k400
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/r1iuxahif3sgimo/TimeSformer_divST_96x4_224_K400.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-400
  labels: kinetics-400
  published: {top-1: 80.6}
  config: {attention_type: divided_space_time, num_frames: 96, image_size: 224, num_labels: 400}
  protocol: {convention: timesformer, frame_stride: 4, paper_clips: 1, paper_crops: 3}

- name: timesformer-base-k600
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/4h2qt41m2z3aqrb/TimeSformer_divST_8x32_224_K600.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 79.1}
  config: {attention_type: divided_space_time, num_frames: 8, image_size: 224, num_labels: 600}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 1, paper_crops: 3}

- name: timesformer-hr-k600
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/ft1e92g2vhvxecv/TimeSformer_divST_16x16_448_K600.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 81.8}
  config: {attention_type: divided_space_time, num_frames: 16, image_size: 448, num_labels: 600}
  protocol: {convention: timesformer, frame_stride: 16, paper_clips: 1, paper_crops: 3}

- name: timesformer-long-k600
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/857rx6xeclxfhdg/TimeSformer_divST_96x4_224_K600.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 82.2}
  config: {attention_type: divided_space_time, num_frames: 96, image_size: 224, num_labels: 600}
  protocol: {convention: timesformer, frame_stride: 4, paper_clips: 1, paper_crops: 3}

- name: timesformer-base-ssv2
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/tybhuml57y24wpm/TimeSformer_divST_8_224_SSv2.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Something-Something v2
  labels: something-something-v2
  published: {top-1: 59.1}
  config: {attention_type: divided_space_time, num_frames: 8, image_size: 224, num_labels: 174}
  protocol: {convention: timesformer, sampling: segments, channel_order: bgr, paper_clips: 1, paper_crops: 3}

- name: timesformer-hr-ssv2
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/9t68uzk8w2fpfnv/TimeSformer_divST_16_448_SSv2.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Something-Something v2
  labels: something-something-v2
  published: {top-1: 61.8}
  config: {attention_type: divided_space_time, num_frames: 16, image_size: 448, num_labels: 174}
  protocol: {convention: timesformer, sampling: segments, channel_order: bgr, paper_clips: 1, paper_crops: 3}

- name: timesformer-long-ssv2
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/3f1rm2al8mhprwa/TimeSformer_divST_64_224_SSv2.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: Something-Something v2
  labels: something-something-v2
  published: {top-1: 62.0}
  config: {attention_type: divided_space_time, num_frames: 64, image_size: 224, num_labels: 174}
  protocol: {convention: timesformer, sampling: segments, channel_order: bgr, paper_clips: 1, paper_crops: 3}

- name: timesformer-8f-howto100m
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/9v8hcm88b9tc6ff/TimeSformer_divST_8x32_224_HowTo100M.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: HowTo100M
  published: {top-1: 56.8}
  config: {attention_type: divided_space_time, num_frames: 8, image_size: 224, num_labels: 1059}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 48, paper_crops: 1}

- name: timesformer-32f-howto100m
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/4roflx4q1gscu85/TimeSformer_divST_32x32_224_HowTo100M.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: HowTo100M
  published: {top-1: 61.2}
  config: {attention_type: divided_space_time, num_frames: 32, image_size: 224, num_labels: 1059}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 12, paper_crops: 1}

- name: timesformer-64f-howto100m
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/15bvqltl1j5vyp3/TimeSformer_divST_64x32_224_HowTo100M.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: HowTo100M
  published: {top-1: 62.2}
  config: {attention_type: divided_space_time, num_frames: 64, image_size: 224, num_labels: 1059}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 6, paper_crops: 1}

- name: timesformer-96f-howto100m
  architecture: time_sformer
  source: official
  url: https://www.dropbox.com/s/t2mzgahnfhgakma/TimeSformer_divST_96x32_224_HowTo100M.pyth?dl=1
  license: cc-by-nc-4.0
  dataset: HowTo100M
  published: {top-1: 62.6}
  config: {attention_type: divided_space_time, num_frames: 96, image_size: 224, num_labels: 1059}
  protocol: {convention: timesformer, frame_stride: 32, paper_clips: 4, paper_crops: 1}

- name: timesformer-base-k400-mmaction2
  architecture: time_sformer
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/timesformer/timesformer_divST_8xb8-8x32x1-15e_kinetics400-rgb/timesformer_divST_8xb8-8x32x1-15e_kinetics400-rgb_20220815-a4d0d01f.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: a4d0d01f
  labels: kinetics-400
  published: {top-1: 77.69}
  config: {attention_type: divided_space_time, num_frames: 8, image_size: 224, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 32, paper_clips: 1, paper_crops: 3}

- name: timesformer-joint-k400-mmaction2
  architecture: time_sformer
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/timesformer/timesformer_jointST_8xb8-8x32x1-15e_kinetics400-rgb/timesformer_jointST_8xb8-8x32x1-15e_kinetics400-rgb_20220815-8022d1c0.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 8022d1c0
  labels: kinetics-400
  published: {top-1: 76.95}
  config: {attention_type: joint_space_time, num_frames: 8, image_size: 224, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 32, paper_clips: 1, paper_crops: 3}

- name: timesformer-space-only-k400-mmaction2
  architecture: time_sformer
  source: mmaction2
  url: https://download.openmmlab.com/mmaction/v1.0/recognition/timesformer/timesformer_spaceOnly_8xb8-8x32x1-15e_kinetics400-rgb/timesformer_spaceOnly_8xb8-8x32x1-15e_kinetics400-rgb_20220815-78f05367.pth
  license: apache-2.0
  dataset: Kinetics-400
  sha256_prefix: 78f05367
  labels: kinetics-400
  published: {top-1: 76.93}
  config: {attention_type: space_only, num_frames: 8, image_size: 224, num_labels: 400}
  protocol: {convention: mmaction2, frame_stride: 32, paper_clips: 1, paper_crops: 3}

- name: mtv-base-k400
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_b_k400
  notice: &closed The authors' bucket is reported to be closed (github.com/google-research/scenic, issues 1214 and 1217).
  license: apache-2.0
  dataset: Kinetics-400
  likely_labels: kinetics-400
  published: {top-1: 81.8}
  config: {num_frames: 32, image_size: 224, num_labels: 400}
  protocol: {convention: mtv, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: mtv-base-k600
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_b_k600
  notice: *closed
  license: apache-2.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 83.8}
  config: {num_frames: 32, image_size: 224, num_labels: 600}
  protocol: {convention: mtv, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: mtv-base-k700
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_b_k700
  notice: *closed
  license: apache-2.0
  dataset: Kinetics-700
  likely_labels: kinetics-700
  published: {top-1: 73.5}
  config: {num_frames: 32, image_size: 224, num_labels: 700, drop_path_rate: 0.0}
  protocol: {convention: mtv, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: mtv-base-epic-kitchens-from-k400
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_b_ek_k400
  notice: *closed
  license: apache-2.0
  dataset: Epic-Kitchens-100
  published: {action top-1: 46.7}
  config: {num_frames: 64, image_size: 224, head_sizes: [300, 97]}
  protocol: {convention: mtv, frame_stride: 1, paper_clips: 4, paper_crops: 1}

- name: mtv-base-epic-kitchens-from-k700
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_b_ek_k700
  notice: *closed
  license: apache-2.0
  dataset: Epic-Kitchens-100
  published: {action top-1: 48.0}
  config: {num_frames: 64, image_size: 224, head_sizes: [300, 97]}
  protocol: {convention: mtv, frame_stride: 1, paper_clips: 4, paper_crops: 1}

- name: mtv-large-k600
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_l_k600
  notice: *closed
  license: apache-2.0
  dataset: Kinetics-600
  likely_labels: kinetics-600
  published: {top-1: 84.4}
  config: {num_frames: 32, image_size: 224, tubelet_sizes: [[16, 16, 16], [8, 16, 16], [4, 16, 16], [2, 16, 16]], hidden_sizes: [192, 384, 768, 1024], num_attention_heads: [3, 6, 12, 16], intermediate_sizes: [768, 1536, 3072, 4096], depths: [12, 12, 12, 24], fusion_layers: [11, 23], num_labels: 600}
  protocol: {convention: mtv, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: mtv-large-k700
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_l_k700
  notice: *closed
  license: apache-2.0
  dataset: Kinetics-700
  likely_labels: kinetics-700
  published: {top-1: 75.2}
  config: {num_frames: 32, image_size: 224, tubelet_sizes: [[16, 16, 16], [8, 16, 16], [4, 16, 16], [2, 16, 16]], hidden_sizes: [192, 384, 768, 1024], num_attention_heads: [3, 6, 12, 16], intermediate_sizes: [768, 1536, 3072, 4096], depths: [12, 12, 12, 24], fusion_layers: [11, 23], num_labels: 700}
  protocol: {convention: mtv, frame_stride: 2, paper_clips: 4, paper_crops: 3}

- name: mtv-large-moments
  architecture: mtv
  source: official
  url: https://storage.googleapis.com/scenic-bucket/mtv/mtv_l_mit
  notice: *closed
  license: apache-2.0
  dataset: Moments in Time
  published: {top-1: 42.5}
  config: {num_frames: 32, image_size: 224, tubelet_sizes: [[16, 16, 16], [8, 16, 16], [4, 16, 16], [2, 16, 16]], hidden_sizes: [192, 384, 768, 1024], num_attention_heads: [3, 6, 12, 16], intermediate_sizes: [768, 1536, 3072, 4096], depths: [12, 12, 12, 24], fusion_layers: [11, 23]}
  protocol: {convention: mtv, frame_stride: 3, paper_clips: 1, paper_crops: 3}

- name: cswintt
  architecture: cswintt
  source: official
  url: https://drive.google.com/drive/folders/159MAdPTJrSFbt1RLveiksk-qe_qssfPw
  license: mit
  dataset: LaSOT, GOT-10k and TrackingNet
  published: {UAV123 AUC: 70.5, LaSOT normalised precision: 75.2, TrackingNet normalised precision: 86.7, GOT-10k AO: 69.4}
  file_in_folder: CSWinTT.pth
  config: {}
  protocol: {update_interval: 200}
