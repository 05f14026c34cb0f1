LAYOUTS = {
    "Attention": ["shape=3x2x3x4", "'shape=2x2x3x4;2x1x12x4;2x1x12x3;3x12' softcap=3 is_causal=1 outputs=4"],
    "RotaryEmbedding": ["shape=2x2x3x8 rotary_embedding_dim=6"],
    "LinearAttention": ["shape=6x3x8 q_num_heads=2"],
}
