import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import save_file

from dedup_assets import DedupError, semantic
from dedup_assets.runtime.workers import Workers
from dedup_assets.semantic.embedder import Embedder
from dedup_assets.semantic.models import find_model
from dedup_assets.semantic.vectors import CachedModel, forget_vectors, pooled
from dedup_assets.settings import Semantic, load_settings
from dedup_assets_tests.support import command, rows, write_lines

TEXTS = [
    "The ferry leaves the harbour at dawn.",
    "At sunrise the boat departs from the port.",
    "Interest rates were left unchanged by the central bank.",
    "Naïve café owners sell crème brûlée in the old town, near the 火 station!",
]


@pytest.fixture(scope="module")
def embedder():
    return Embedder(find_model(Semantic()))


@pytest.fixture
def folder(embedder, tmp_path):
    return shutil.copytree(embedder.model.folder, tmp_path / "model")


def vectors(embedder, texts, threads=1):
    return pooled(embedder.embed(texts, Workers(threads)))


def embed(model, texts=TEXTS, **settings):
    return vectors(Embedder(find_model(Semantic(model=str(model), **settings))), texts)


def test_the_graph_built_here_agrees_with_an_exported_one_in_either_precision(embedder):
    exported = vectors(Embedder(find_model(Semantic(model="Xenova/all-MiniLM-L6-v2")), half=True), TEXTS)
    assert (vectors(embedder, TEXTS) * exported).sum(axis=1).min() > 0.998
    assert (vectors(Embedder(embedder.model, half=True), TEXTS) * exported).sum(axis=1).min() > 0.9999
    assert exported[0] @ exported[1] > 0.5 > 0.2 > exported[0] @ exported[2]


def test_a_vector_does_not_depend_on_its_batch_or_the_threads(embedder):
    texts = [f"The {thing} is late." for thing in ("train", "bus", "ferry", "letter", "spring")]
    alone = np.concatenate([vectors(embedder, [text]) for text in texts])
    assert np.allclose(vectors(embedder, texts, 2), alone, atol=1e-6)


def test_the_end_of_a_long_text_counts_and_a_blank_one_matches_nothing(embedder):
    opening = "This message is confidential and meant only for the person named above. " * 25
    one, other, blank = vectors(embedder, [opening + TEXTS[0] * 90, opening + TEXTS[2] * 90, " "])
    assert one @ other < 0.6
    assert not blank.any()


def test_a_folder_brings_its_own_pooling_dense_layer_and_prefix(embedder, folder):
    usual = vectors(embedder, TEXTS)
    assert np.allclose(embed(folder), usual, atol=1e-6)
    revision = find_model(Semantic(model=str(folder))).revision

    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    assert np.allclose(embed(folder), vectors(embedder, [f"query: {text}" for text in TEXTS]), atol=1e-6)
    assert find_model(Semantic(model=str(folder), prefix="")).revision != revision

    (folder / "2_Dense").mkdir()
    save_file({"linear.weight": np.eye(64, 384, dtype=np.float32)}, folder / "2_Dense/model.safetensors")
    (folder / "2_Dense/config.json").write_text('{"activation_function": "torch.nn.modules.linear.Identity"}')
    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([*modules, {"path": "2_Dense", "type": "models.Dense"}]))
    shortened = usual[:, :64] / np.linalg.norm(usual[:, :64], axis=1, keepdims=True)
    assert np.allclose(embed(folder, prefix=""), shortened, atol=0.01)

    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    assert (embed(folder, prefix="") * shortened).sum(axis=1).max() < 0.9


def test_a_model_beside_the_settings_file_is_found_from_anywhere(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "dedup.toml").write_text('semantic.model = "mine"\nsources.a.semantic.model = "org/name"')
    settings = load_settings(tmp_path / "dedup.toml")
    assert (settings.semantic.model, settings.sources["a"].semantic.model) == (str(tmp_path / "mine"), "org/name")


def test_a_model_that_cannot_be_used_gets_the_command_that_fixes_it(folder):
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(DedupError, match="cannot be loaded"):
        embed(folder)
    (folder / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(DedupError, match="optimum-cli export onnx"):
        embed(folder)
    with pytest.raises(DedupError, match="no model folder"):
        embed(folder / "absent")


def test_a_missing_model_or_extra_gets_the_command_that_fixes_it(site, monkeypatch):
    records = write_lines(site.path / "in.jsonl", rows("r", TEXTS))
    options = ["--set", "semantic.action=flag", "--set", "semantic.model=nobody/nothing"]
    done = command("run", records, "--out", site.path / "out", *options, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (done.returncode, "hf download nobody/nothing" in done.stderr) == (2, True)
    monkeypatch.setattr(semantic, "find_spec", lambda name: name != "faiss")
    with pytest.raises(DedupError, match=r'missing: faiss.*pip install "\.\[semantic\]"'):
        site.run(records, {"semantic.action": "flag"})


def test_onnx_runtime_keeps_no_telemetry(embedder, tmp_path):
    program = (
        "import sys; from dedup_assets.semantic.embedder import Embedder; from dedup_assets.semantic.models import *; "
        "Embedder(find_model(Semantic(model=sys.argv[1])))"
    )
    clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program, embedder.model.folder], env=clean, check=True)
    assert not list(tmp_path.rglob(".onnxruntime"))


def test_cached_vectors_need_no_model_and_can_be_forgotten(embedder, tmp_path):
    made = CachedModel(embedder.model, tmp_path).embed(TEXTS, [1, 1, 2, 3], Workers())
    again = CachedModel(embedder.model, tmp_path)
    assert np.array_equal(again.embed(TEXTS[::-1], [0] * 4, Workers()), made[::-1])
    assert "embedder" not in vars(again)
    forget_vectors(tmp_path, [1])
    (path,) = tmp_path.iterdir()
    assert [vector.tobytes() in path.read_bytes() for vector in made] == [False, False, True, True]
    with closing(sqlite3.connect(path)) as cache:
        assert cache.execute("SELECT count(*) FROM vectors").fetchone() == (2,)
