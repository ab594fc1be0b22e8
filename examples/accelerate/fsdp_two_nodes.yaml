# On each node, with its own rank:
#   accelerate launch --config_file fsdp_two_nodes.yaml --machine_rank 0 --main_process_ip FIRST_NODE \
#       -m hf_video_cli train MODEL DATA OUTPUT
# OUTPUT must be on a file system that both nodes see.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  # For Video Swin, VideoSwinLayer; for MTV, TransformerLayer.
  fsdp_transformer_layer_cls_to_wrap: TimeSformerLayer
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT
  fsdp_cpu_ram_efficient_loading: false
