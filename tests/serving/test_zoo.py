"""The exports, requests and configuration in savedmodels/."""

import json
import shutil

import pytest
from google.protobuf import text_format

from savedmodels import build
from savedmodels.shrinking import shrink
from tests.cases import MODELS, case_of
from tests.serving.clients import Client
from tests.serving.queries import assert_same, card_requests, ordinary
from tests.serving.server_rules import outputs_of, rest

REBUILD = "Run: python -m savedmodels.build"


@pytest.fixture
def version(case):
    folder = build.ZOO / case.name.lower() / "1"
    assert folder.is_dir(), REBUILD
    return folder


def test_an_export_is_small_and_has_the_present_signatures(case, version):
    def inputs_and_outputs(folder):
        return {
            name: [{key: x.dtype for key, x in side.items()} for side in (it.inputs, it.outputs)]
            for name, it in Client(folder).signatures.items()
        }

    assert build.largest_file(version) < build.MOST_BYTES
    assert inputs_and_outputs(version) == inputs_and_outputs(case.export), REBUILD


def test_the_example_requests_get_answers(case, version, opened):
    served = opened(version)
    examples = [x.read_text() for x in (build.ZOO / "requests" / case.name.lower()).iterdir()]
    assert examples
    for text in [*examples, *card_requests(version).values()]:
        definition = served.signatures[json.loads(text)["signature_name"]]
        outputs = outputs_of(rest(served, text), definition)
        assert set(outputs) == set(definition.outputs)
        if "item_id" in outputs:
            assert outputs["item_id"][0][0].startswith("sku-")
        if text in examples and "source" in outputs:
            assert outputs["source"][0] not in ("popular", "prior")


@pytest.mark.xdist_group("LightGCN")
@pytest.mark.slow
def test_shrinking_changes_no_answer(tmp_path, opened):
    export = case_of("LightGCN").export
    shrink(shutil.copytree(export, tmp_path / "1"))
    assert build.size_of(tmp_path / "1") < build.size_of(export) - 100_000
    before, after = opened(export), opened(tmp_path / "1")
    for signature in before.signatures:
        inputs = ordinary(before, signature)
        assert_same(after(signature, **inputs), before(signature, **inputs), signature)


def test_the_models_configuration_parses_as_the_servers_message():
    server = pytest.importorskip("tensorflow_serving.config.model_server_config_pb2")
    text = (build.ZOO / "models.config").read_text()
    models = text_format.Parse(text, server.ModelServerConfig()).model_config_list.config
    assert {model.name: model.base_path for model in models} == {
        name.lower(): f"/models/{name.lower()}" for name in MODELS
    }


@pytest.mark.parametrize("out", [[], ["--out", str(build.ZOO.parent / "elsewhere")]])
def test_public_data_is_kept_out_of_the_repository(out, capsys):
    with pytest.raises(SystemExit):
        build.main(["--public", *out])
    assert "outside the repository" in capsys.readouterr().err
