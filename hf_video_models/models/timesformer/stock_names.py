"""From the weight names of transformers' own `timesformer` to ours."""

STOCK_RENAMES = {
    r"embeddings\.cls_token$": "embeddings.class_token.weight",
    r"embeddings\.position_embeddings$": "embeddings.positions.weight",
    r"embeddings\.time_embeddings$": "embeddings.times.weight",
    r"patch_embeddings\.projection\.": "patches.",
    r"encoder\.layer\.": "layers.",
    r"\.temporal_layernorm\.": ".added_steps.0.norm.",
    r"\.temporal_attention\.attention\.qkv\.": ".added_steps.0.attention.qkv.",
    r"\.temporal_attention\.output\.dense\.": ".added_steps.0.attention.projection.",
    r"\.temporal_dense\.": ".added_steps.0.output.",
    r"\.layernorm_before\.": ".attention_norm.",
    r"\.attention\.attention\.qkv\.": ".attention.qkv.",
    r"\.attention\.output\.dense\.": ".attention.projection.",
    r"\.layernorm_after\.": ".mlp_norm.",
    r"\.intermediate\.dense\.": ".mlp.up.",
    r"\.output\.dense\.": ".mlp.down.",
    r"\blayernorm\.": "norm.",
}
