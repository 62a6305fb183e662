import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from genx_metric.integrations.trainer.environment import is_sharded
from tests.integrations import sharded, tiny
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each of two processes found."""
    folder = tmp_path_factory.mktemp("fsdp")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = (
        "--num_processes 2 --num_machines 1 --mixed_precision no --dynamo_backend no "
        f"--main_process_ip 127.0.0.1 --main_process_port {port} --use_fsdp --fsdp_version 2 "
        "--fsdp_auto_wrap_policy TRANSFORMER_BASED_WRAP --fsdp_reshard_after_forward true "
        "--fsdp_cpu_ram_efficient_loading false --fsdp_sync_module_states false"
    )
    launcher = [sys.executable, "-m", "accelerate.commands.launch", *options.split()]
    done = subprocess.run(
        [*launcher, "-m", "tests.integrations.sharded", folder, "2", "1"],
        cwd=ROOT,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-9000:]
    return [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize("kind", ["full", "lora"])
def test_sharded_ranks_get_the_texts_and_scores_of_one_process(ranks, kind, tmp_path):
    alone = sharded.train(tmp_path, lora=kind == "lora")
    assert len(alone["scores"]) == 3 and any(alone["texts"])
    for version in "21":
        first, second = (found[f"{version} {kind}"] for found in ranks)
        assert first["asked"] == [False, True]
        assert first["weights"] < 0.6 * alone["weights"]
        assert (first["texts"], second["texts"]) == (alone["texts"], None)
        assert first["scores"] == second["scores"] == pytest.approx(alone["scores"])
        assert first["rates"] == second["rates"] == alone["rates"] != []


@pytest.mark.parametrize("version", "21")
def test_sharded_training_is_the_same_without_the_callback(ranks, version):
    assert ranks[0][f"{version} full"]["losses"] == ranks[0][f"{version} unwatched"]["losses"]


def test_deepspeed_is_known_from_the_trainer_or_the_weights(tmp_path):
    trainer = tiny.causal_trainer(tmp_path, [])
    assert not is_sharded(trainer.model, trainer)
    assert is_sharded(trainer.model, SimpleNamespace(is_deepspeed_enabled=True))
    trainer.model.lm_head.weight.ds_id = 0
    assert is_sharded(trainer.model)
