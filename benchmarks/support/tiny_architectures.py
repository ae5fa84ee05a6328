"""A tiny random sequence classifier of any architecture that transformers lists, and a tokenizer for all of them."""

import inspect

import tokenizers
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES

ARCHITECTURES = sorted(MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES)
WORDS = "the was movie at about good awful story aunt great dreary plot slow warm cast ending".split()  # noqa: SIM905
SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "mask_token": "<mask>"}
POSITIONS = 64
MOST_NUMBERS = 5_000_000

# Each value replaces the default of any setting with one of these names.
_SMALL = {
    32: "hidden_size d_model n_embd dim emb_dim embed_dim embedding_size embedding_dim word_embed_proj_dim "
    "pooler_hidden_size input_embedding_size output_embedding_size true_hidden_size intra_bottleneck_size d_latents "
    "intermediate_size hidden_dim ffn_dim encoder_ffn_dim decoder_ffn_dim d_ff dff d_inner n_inner ffn_hidden_size "
    "feed_forward_size moe_intermediate_size shared_expert_intermediate_size entity_emb_size "
    "pronunciation_embed_dim shape_embed_dim out_hidden_size",
    2: "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers decoder_layers depth "
    "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads num_key_value_heads "
    "num_experts_per_tok num_self_attends_per_block num_self_attention_heads num_cross_attention_heads "
    "linear_num_key_heads linear_num_value_heads index_n_heads",
    16: "head_dim d_kv d_head attention_head_size kv_channels kv_lora_rank q_lora_rank v_head_dim index_head_dim "
    "linear_key_head_dim linear_value_head_dim indexer_head_dim hc_lowrank",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim num_latents",
    4: "num_experts num_local_experts n_routed_experts",
    1: "n_group topk_group first_k_dense_replace",
    # Short enough for the longer texts to take the paths that long texts take in a real model.
    12: "sliding_window attention_window local_attention window_size index_topk",
    40: "vocab_size entity_vocab_size pronunciation_vocab_size shape_vocab_size",
    POSITIONS: "max_position_embeddings n_positions max_seq_len",
}
_SETTINGS = {name: value for value, names in _SMALL.items() for name in names.split()} | {
    **dict.fromkeys(["bos_token_id", "cls_token_id", "bos_index"], 0),
    **dict.fromkeys(["pad_token_id", "pad_index"], 1),
    **dict.fromkeys(["eos_token_id", "sep_token_id", "eos_index"], 2),
}
_HYBRID = {"layer_types": ["linear_attention", "full_attention"]}
_ROTARY = {"rope_type": "default", "rope_theta": 10000.0}
# Sizes that must agree in ways of an architecture's own, and settings that a checkpoint has and the default lacks.
_OWN_SETTINGS = {
    "big_bird": {"block_size": 4, "num_random_blocks": 1},
    "bigbird_pegasus": {"block_size": 4, "num_random_blocks": 1},
    "cohere_compass_text": {"rope_parameters": {"full_attention": _ROTARY | {"mrope_section": [3, 3, 2]}}},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "layoutlmv3": {"coordinate_size": 6, "shape_size": 4},
    "lilt": {"hidden_size": 48},
    "qwen3_5_text": _HYBRID,
    "qwen3_next": _HYBRID,
    "qwen4_text": {"layer_types": ["linear_attention", "indexed_attention"]},
    "reformer": {
        "attn_layers": ["local", "lsh"],
        "axial_pos_shape": [8, 8],
        "axial_pos_embds_dim": [16, 16],
        "local_attn_chunk_length": 8,
        "lsh_attn_chunk_length": 8,
    },
    "t5": {"decoder_start_token_id": 1},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"num_hidden_layers": 5, "attn_layer_period": 2, "attn_layer_offset": 1},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"], "chunk_size": 16},
}


def tiny_tokenizer(**options):
    vocabulary = {token: index for index, token in enumerate([*SPECIAL.values(), *WORDS])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    options = {"model_input_names": ["input_ids", "attention_mask"]} | options
    return transformers.TokenizersBackend(tokenizer_object=backend, **SPECIAL, **options)


def tiny_model(architecture, **settings):
    """In training mode, as after fine-tuning. It is first built without memory, to see that it is small."""
    kind = transformers.CONFIG_MAPPING[architecture]
    settings = _small_settings(kind) | _OWN_SETTINGS.get(architecture, {}) | {"num_labels": 3} | settings

    def build():
        return transformers.AutoModelForSequenceClassification.from_config(kind(**settings), dtype=torch.float32)

    with torch.device("meta"):
        outline = build()
    if (size := sum(tensor.numel() for tensor in (*outline.parameters(), *outline.buffers()))) > MOST_NUMBERS:
        raise ValueError(f"{architecture} would have {size:,} numbers: add its sizes to the settings")
    torch.manual_seed(0)
    model = build()
    # With the usual small or zero weights, every text would get nearly the same scores.
    for weights in model.parameters():
        if weights.ndim > 1 and weights.is_floating_point():
            torch.nn.init.normal_(weights, std=0.15)
    # Training leaves the padding's embedding at zero, and Funnel sets it to zero again as it loads.
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding) and module.padding_idx is not None:
            torch.nn.init.zeros_(module.weight[module.padding_idx])
    return model.train()


def _small_settings(kind):
    names = inspect.signature(kind.__init__).parameters
    settings = {name: value for name, value in _SETTINGS.items() if name in names}
    if kind.sub_configs:
        default = kind()
        for name in kind.sub_configs:
            if (part := getattr(default, name)) is not None:
                settings[name] = _small_settings(type(part)) | _OWN_SETTINGS.get(part.model_type, {})
    return settings
