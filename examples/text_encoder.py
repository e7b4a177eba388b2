"""Gives TransGRec a pretrained text encoder's vectors, in place of the words' TF-IDF.

    pip install onnxruntime "tokenizers>=1" huggingface_hub
    python examples/text_encoder.py

The encoder is all-MiniLM-L6-v2, which the first run downloads. Any other does as well: a column of
vectors is all that `gr.Data` sees. Encode new items in the same way, and pass them to `update`.
"""

from collections.abc import Sequence

import numpy as np
import onnxruntime
import pandas as pd
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tfgraphrec as gr
from tfgraphrec.data.sample import sample_shop

ENCODER = "Xenova/all-MiniLM-L6-v2"


def encode(texts: Sequence[str], batch_size: int = 64) -> list[np.ndarray]:
    """For each text, the mean of its tokens' vectors."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    network = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    vectors: list[np.ndarray] = []
    for start in range(0, len(texts), batch_size):
        batch = tokenizer.encode_batch(texts[start : start + batch_size])
        ids, mask = np.array([x.ids for x in batch]), np.array([x.attention_mask for x in batch])
        ids, mask = (x[:, : mask.sum(1).max()] for x in (ids, mask))  # It pads all to 128 tokens.
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        states = network.run(None, inputs)[0] * mask[..., None]
        vectors += list(states.sum(1) / mask.sum(1, keepdims=True))
    return vectors


def main() -> pd.DataFrame:
    shop = sample_shop(users=300, items=200)
    items = pd.DataFrame({"item": shop.items["item"], "meaning": encode(list(shop.items["title"]))})
    data = gr.Data(shop.ratings[["user", "item"]], items=items)
    old, new = data.split("item", (0.8, 0.2))
    model = gr.TransGRec(old, blend=False)
    model.fit()
    return gr.compare([model, gr.Popular(old)], new, candidates=new.interactions["item"].unique())


if __name__ == "__main__":
    print(main())
