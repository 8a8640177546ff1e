"""Small random models in Hugging Face format, written without the trainer's code, in the forms that people publish."""

import json
import random

import ml_dtypes
import numpy as np
import safetensors.numpy

CONTEXT = 512
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ROPES = [
    {"rope_type": "default"},
    {"type": "linear", "factor": 4},
    {"rope_type": "dynamic", "factor": 2.0},
    LLAMA3,
    LLAMA3 | {"original_max_position_embeddings": 32},
    {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128},
    {"rope_type": "yarn", "factor": 2.0, "attention_factor": 1.5, "beta_fast": 4, "beta_slow": 2, "truncate": False},
    {"rope_type": "yarn", "factor": 8.0, "mscale": 2.0, "mscale_all_dim": 0.5, "beta_fast": None},
    {"rope_type": "yarn", "factor": None, "original_max_position_embeddings": 64},
]


def draw_model(folder, seed, vocab_size=272, eos_token_id=None):
    """Write a config and weights, with no tokenizer, that the trainer must accept. Returns the config."""
    draw = random.Random(seed)
    model_type = ("llama", "qwen2", "qwen3")[seed % 3]
    config = {"model_type": model_type, "vocab_size": vocab_size, "max_position_embeddings": CONTEXT}
    config |= {"hidden_size": 32, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
    config |= {"num_key_value_heads": draw.choice([None, 1, 2]), "eos_token_id": eos_token_id}
    optional = {
        "head_dim": [16, None] if model_type == "llama" else [16],
        "rms_norm_eps": [1e-5, 0.01],
        "hidden_act": ["silu", "swish"],
        "attention_bias": [True, True, False],
        "mlp_bias": [True, True, False],
        "tie_word_embeddings": [True, True, True, False],
        "attention_dropout": [0.1],
        "pretraining_tp": [2],
        "partial_rotary_factor": [1.0],
        "bos_token_id": [None, 1],
        "pad_token_id": [None, 0, -1],
        "auto_map": [{"AutoModelForCausalLM": "modeling_own.OwnForCausalLM"}],
        "architectures": [None, [f"{model_type.capitalize()}ForCausalLM"]],
    }
    config |= {key: draw.choice(values) for key, values in optional.items() if draw.random() < 0.6}
    config |= _draw_rope(draw, ROPES[seed // 3 % len(ROPES)]) | _draw_idle_window(draw, model_type)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    _write_weights(folder, draw, _draw_tensors(draw, config))
    return config


def _draw_rope(draw, rope):
    theta = {"rope_theta": draw.choice([100, 500000.0])}
    forms = [
        {"rope_scaling": rope},
        {"rope_scaling": rope, **theta},
        {"rope_parameters": rope, **theta},
        {"rope_parameters": rope | theta, "rope_scaling": None},
        {"rope_parameters": rope | theta, "rope_theta": 7.0},
        {"rope_parameters": {"rope_type": "default", **theta}, "rope_scaling": rope, **theta},
        {"rope_parameters": {"rope_type": "linear", "factor": 9.0}, "rope_scaling": rope | theta},
    ]
    return draw.choice(forms) | draw.choice([{}, {}, {}, {"original_max_position_embeddings": 16}])


def _draw_idle_window(draw, model_type):
    """Settings for a sliding window that hides no token."""
    if model_type == "llama":
        return draw.choice([{}, {"sliding_window": None}, {"sliding_window": CONTEXT}, {"use_sliding_window": True}])
    on = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 0}
    changes = [
        {"use_sliding_window": False},
        {"max_window_layers": 2},
        {"sliding_window": None},
        {"sliding_window": CONTEXT},
        {"layer_types": ["full_attention"] * 2},
    ]
    return draw.choice([{}, *(on | change for change in changes)])


def _shapes(config):
    kind, width, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    heads = config["num_attention_heads"]
    head_dim = config.get("head_dim") or (128 if kind == "qwen3" else width // heads)
    q, kv = heads * head_dim, (config["num_key_value_heads"] or heads) * head_dim
    attention = {"q": (q, width), "k": (kv, width), "v": (kv, width), "o": (width, q)}
    mlp = {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}
    layer = {"input_layernorm.weight": (width,), "post_attention_layernorm.weight": (width,)}
    for name, shape in attention.items():
        layer[f"self_attn.{name}_proj.weight"] = shape
        if name != "o" if kind == "qwen2" else config.get("attention_bias"):
            layer[f"self_attn.{name}_proj.bias"] = shape[:1]
    for name, shape in mlp.items():
        layer[f"mlp.{name}_proj.weight"] = shape
        if kind == "llama" and config.get("mlp_bias"):
            layer[f"mlp.{name}_proj.bias"] = shape[:1]
    if kind == "qwen3":
        layer |= {"self_attn.q_norm.weight": (head_dim,), "self_attn.k_norm.weight": (head_dim,)}
    shapes = {f"model.layers.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    table = config["vocab_size"], width
    return shapes | {"model.embed_tokens.weight": table, "lm_head.weight": table, "model.norm.weight": (width,)}


def _draw_tensors(draw, config):
    noise = np.random.default_rng(draw.getrandbits(32))
    types = draw.choice([[np.float32], [np.float16], [ml_dtypes.bfloat16], [np.float16, ml_dtypes.bfloat16, float]])
    tensors = {
        name: (noise.normal(size=shape) * shape[-1] ** -0.5 + name.endswith("norm.weight")).astype(draw.choice(types))
        for name, shape in _shapes(config).items()
    }
    if config.get("tie_word_embeddings"):
        head = draw.choice(["absent", "equal", "different", "alone"])
        if head == "absent":
            del tensors["lm_head.weight"]
        elif head == "equal":
            tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
        elif head == "alone":
            del tensors["model.embed_tokens.weight"]
    idle = [
        "model.layers.0.self_attn.rotary_emb.inv_freq",
        "v_head.summary.weight",
        "model.layers.2.mlp.up_proj.weight",
    ]
    tensors |= {name: np.ones(4, np.float32) for name in idle if draw.random() < 0.2}
    prefix = draw.choice(["", "", "model."])
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}


def _write_weights(folder, draw, tensors):
    def save(name, part):
        safetensors.numpy.save_file(part, folder / name, metadata={"format": "pt"})

    layout = draw.choice(["single", "shards", "single beside stale shards"])
    if layout != "shards":
        save("model.safetensors", tensors)
        tensors = {name: np.zeros_like(tensor) for name, tensor in tensors.items()}
    if layout != "single":
        shards = {name: f"weights-{index % 2}.safetensors" for index, name in enumerate(tensors)}
        for shard in set(shards.values()):
            save(shard, {name: tensor for name, tensor in tensors.items() if shards[name] == shard})
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
