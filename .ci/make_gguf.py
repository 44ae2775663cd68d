"""Converts a SmolLM2 or SmolLM3 model on Hugging Face into a GGUF file for llama.cpp and Ollama.

Usage: make_gguf.py OUTPUT [NAME]     (llama.cpp's own converter is not in its packages, and needs PyTorch)
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize

MODEL = f"HuggingFaceTB/{sys.argv[2] if sys.argv[2:] else 'SmolLM2-135M-Instruct'}"
IS_THIRD = "SmolLM3" in MODEL


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name)).read_bytes()


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    merges, added = tokenizer["model"]["merges"], tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {
        it["id"]: gguf.TokenType.CONTROL if it["special"] else gguf.TokenType.USER_DEFINED for it in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe" if IS_THIRD else "smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.__getitem__))
    writer.add_token_types([kinds.get(number, gguf.TokenType.NORMAL) for number in range(len(vocabulary))])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if IS_THIRD:
        writer.add_chat_template(fetch("chat_template.jinja").decode())
    else:
        writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def tensors() -> Iterator[tuple[str, dict[str, Any]]]:
    files = {"model.safetensors"}
    if IS_THIRD:
        files = set(json.loads(fetch("model.safetensors.index.json"))["weight_map"].values())
    for file in sorted(files):
        yield from deserialize(fetch(file))


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors():
        # A bfloat16 is the upper half of a float32.
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        # llama.cpp rotates neighbouring rows, where transformers rotates the two halves of a head.
        if heads := rotated.get(name.split(".")[-2]):
            weights = weights.reshape(heads, 2, -1, tensor["shape"][1]).swapaxes(1, 2)
        own_name = str(names.get_name(name, try_suffixes=(".weight",)))
        kind = np.float16 if len(tensor["shape"]) > 1 else np.float32
        writer.add_tensor(own_name, np.ascontiguousarray(weights.reshape(tensor["shape"]), kind))


def main() -> None:
    config = json.loads(fetch("config.json"))
    writer = gguf.GGUFWriter(sys.argv[1], config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, config)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
