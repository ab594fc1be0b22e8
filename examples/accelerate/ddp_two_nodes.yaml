# On each node, with its own rank:
#   accelerate launch --config_file ddp_two_nodes.yaml --machine_rank 0 --main_process_ip FIRST_NODE \
#       -m hf_video_cli train MODEL DATA OUTPUT
# OUTPUT must be on a file system that both nodes see.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"
use_cpu: false
