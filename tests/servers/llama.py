"""Runs llama.cpp with a tiny model, which tests the protocol but not the quality of answers.

`python -m tests.servers.llama` serves it on port 8080.
"""

import json
import os
import subprocess
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from tests.servers.process import Server, free_port, missing, program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Llama(Server):
    def __init__(self, folder, context):
        port = free_port()
        super().__init__(command(folder, port, context), folder / "llama.log", port)
        self.url = f"http://127.0.0.1:{port}/v1"

    def _is_ready(self):
        try:
            return super()._is_ready() and urllib.request.urlopen(f"{self.url}/models").status
        except OSError:  # the server answers 503 while it loads
            return False


def command(folder, port, context):
    server = program("llama-server", "llama.cpp, on conda-forge")
    try:
        convert(folder / "smol.gguf")
    except OSError as error:
        missing(f"cannot fetch {MODEL}: {error}")
    os.environ["MKL_NUM_THREADS"] = "1"  # MKL ignores -t, and spins on a busy machine
    address = ["--host", "127.0.0.1", "--port", port]
    return [server, "-m", folder / "smol.gguf", *address, "-c", context, "-np", 1, "-t", 1]


def convert(path):
    """Convert the model to GGUF, since conda-forge's llama.cpp comes without its converter."""
    config, tokeniser, about = (
        json.loads(Path(hf_hub_download(MODEL, f"{name}.json")).read_text())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q"])
    out.add_head_count_kv(heads["k"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])

    vocabulary, special = tokeniser["model"]["vocab"], len(tokeniser["added_tokens"])
    kinds = [gguf.TokenType.CONTROL] * special
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types(kinds + [gguf.TokenType.NORMAL] * (len(vocabulary) - special))
    out.add_token_merges(tokeniser["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(about["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    weights = Path(hf_hub_download(MODEL, "model.safetensors")).read_bytes()
    for name, tensor in safetensors.deserialize(weights):
        bfloat16 = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        values = (bfloat16.astype(np.uint32) << 16).view(np.float32)
        if count := heads.get(name.split(".")[-2].removesuffix("_proj")):
            # llama.cpp's RoPE pairs adjacent dimensions, but transformers pairs a head's halves.
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(tensor["shape"])
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        name = names.get_name(name, [".weight"])
        out.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        subprocess.run(list(map(str, command(Path(folder), 8080, 8192))), check=False)
