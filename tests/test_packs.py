import json
from types import SimpleNamespace

import pytest
import torch

from tonedown import InputError, ModelError
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import SHIPPED, Pack, find_pack, new_folder
from tonedown.runtime.hub import locate

PACK = Pack("prompt", Backbone("some/model", "abc", [0.5]), {"template": "<P>{text}"}, {"v": torch.ones(2)}, "# Card\n")


@pytest.fixture
def saved(tmp_path):
    PACK.save(tmp_path / "pack")
    return tmp_path / "pack"


def test_save_then_load_changes_nothing(saved):
    loaded = Pack.load(saved, "prompt")
    assert (loaded.backbone, loaded.settings, loaded.card) == (PACK.backbone, PACK.settings, PACK.card)
    assert torch.equal(loaded.weights["v"], PACK.weights["v"])


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda data: data[:-1] + b"\1", "checksum"),
        ("pack.json", lambda data: data[:20], "damaged"),
        ("pack.json", lambda data: b"[]", "damaged"),
        ("pack.json", lambda data: json.dumps(json.loads(data) | {"format": 99}).encode(), "upgrade tonedown"),
        ("pack.json", lambda data: json.dumps(json.loads(data) | {"kind": "scorer"}).encode(), "kind scorer"),
    ],
)
def test_bad_packs_are_named(saved, file, change, message):
    (saved / file).write_bytes(change((saved / file).read_bytes()))
    with pytest.raises(ModelError, match=message):
        Pack.load(saved, "prompt")


def test_a_failed_write_leaves_the_old_pack(saved):
    with pytest.raises(OSError, match="disk full"), new_folder(saved, replace=True) as draft:
        (draft / "pack.json").write_text("{")
        raise OSError("disk full")
    assert Pack.load(saved, "prompt").card == PACK.card
    assert list(saved.parent.iterdir()) == [saved]


def test_a_users_files_survive(saved, tmp_path):
    (saved / "notes.txt").write_text("mine")
    PACK.save(saved, replace=True)
    assert (saved / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="already exists"):
        PACK.save(tmp_path, replace=True)


def test_a_fingerprint_does_not_depend_on_precision(tmp_path):
    weights = torch.randn(50, 8)
    full, half, other = (
        Backbone.describe("m", tmp_path, [each]) for each in (weights, weights.bfloat16(), weights * 1.1)
    )
    full.check(half)
    with pytest.raises(ModelError, match="wrong backbone"):
        full.check(other)


def test_an_unknown_name_lists_the_shipped_packs():
    with pytest.raises(ModelError, match="prompt-en"):
        find_pack("promt-en")


def test_shipped_packs_are_whole_small_and_credited():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 40_000_000
    for folder in SHIPPED.iterdir():
        pack = Pack.load(folder, json.loads((folder / "pack.json").read_text())["kind"])
        assert pack.backbone.revision or (SHIPPED / pack.backbone.id).is_dir()
        assert "Licence" in pack.card


def test_a_first_download_gives_its_size_and_takes_the_weights_last(monkeypatch, tmp_path, capsys):
    fetched = []

    def hub(name, *, allow_patterns, dry_run=False, **_):
        if dry_run:
            return [SimpleNamespace(file_size=471_000_000)] * ("pytorch_model*.bin" in allow_patterns)
        fetched.append(allow_patterns[0])
        return str(tmp_path)

    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    assert locate("some/model") == tmp_path
    assert capsys.readouterr().err == "Downloading some/model, once: 471 MB\n"
    assert fetched == ["*.json", "pytorch_model*.bin"]
