"""The programs in examples/."""

import json
import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

from tests.cases import EXPORTED_K, case_of, shop
from tests.serving.queries import USERS, assert_same

# None in sys.modules makes an import fail, as if the package were not installed.
_WITHOUT_OUR_PACKAGES = """
import runpy, sys
ours = ["tfgraphrec", "tensorflow_gnn", "tensorflow_recommenders", "tf_keras"]
sys.modules.update(dict.fromkeys(ours))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run_with_only_tensorflow(script, *arguments):
    environment = {name: x for name, x in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    command = [sys.executable, "-c", _WITHOUT_OUR_PACKAGES, script, *arguments]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.xdist_group("GCMC")
@pytest.mark.slow
def test_a_process_with_only_tensorflow_gets_the_same_scores(repository):
    case = case_of("GCMC")
    output = run_with_only_tensorflow(
        repository / "examples/tensorflow_only.py", case.export, *USERS
    )
    for user, line in zip(USERS, output.splitlines(), strict=True):
        scores, expected = json.loads(line)[user], case.model.recommend(user, EXPORTED_K)
        assert_same(
            {"item_id": [list(scores)], "score": [list(scores.values())]},
            {"item_id": [list(expected["item"])], "score": [list(expected["score"])]},
        )


@pytest.mark.xdist_group("LightGCN")
def test_keras_3_learns_from_the_exported_embeddings(repository, tmp_path):
    shop().items.to_csv(tmp_path / "items.csv", index=False)
    script, export = repository / "examples/keras_3_embeddings.py", case_of("LightGCN").export
    output = run_with_only_tensorflow(script, export, tmp_path / "items.csv")
    accuracy = re.fullmatch(r"Keras 3\..*accuracy (.*)\n", output)[1]
    assert float(accuracy) > 0.4  # Guessing among the eight categories gives 0.125.


def test_our_encoder_trains_and_is_served_in_another_tfgnn_model(repository, tmp_path, in_loader):
    example = runpy.run_path(str(repository / "examples/own_tfgnn_model.py"))
    example["main"](str(tmp_path))
    graph = example["tfgnn"].write_example(example["library"]()).SerializeToString()
    in_club = in_loader(tmp_path)("serving_default", graph=graph)["in_club"]
    np.testing.assert_array_equal(in_club > 0.5, example["IN_CLUB"])


@pytest.mark.slow
def test_a_text_encoders_vectors_find_new_items(repository):
    for package in ("onnxruntime", "tokenizers"):
        pytest.importorskip(package)
    hub = pytest.importorskip("huggingface_hub")
    example = runpy.run_path(str(repository / "examples/text_encoder.py"))
    try:
        table = example["main"]()
    except hub.errors.LocalEntryNotFoundError:
        pytest.skip("The encoder cannot be downloaded.")
    assert table.loc["TransGRec", "ndcg@10"] > 1.5 * table.loc["Popular", "ndcg@10"]
