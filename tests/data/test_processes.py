"""The samples in docs/data.md that score a file on several processes, each run as a program."""

import importlib.util
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.pages import samples
from tests.vote_worlds import messages

WITH_RAY = """
import os, ray
ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=100_000_000)
score_with_ray(os.path.abspath("big.parquet"), os.path.abspath("scored"))
"""


@pytest.mark.parametrize("library", ["datasets", "ray"])
def test_several_processes_give_what_the_command_gives(library, tmp_path, monkeypatch):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    monkeypatch.chdir(tmp_path)
    rn.VoteClassifier.train(*messages(80), rn.WordEdits(2)).save("defended")
    pq.write_table(pa.table({"id": range(1500), "text": messages(1500, seed=1)[0]}), "big.parquet")
    # Even with its usage statistics off, Ray asks the clouds' metadata services where it runs, unless this file says.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    alone = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HF_HUB_OFFLINE": "1"}
    ending = WITH_RAY if library == "ray" else "scored.to_parquet('scored')"
    program = "\n".join(["import robustnlp as rn", *samples("docs/data.md", "python")[1:], ending])
    environment = os.environ | alone | {"HOME": str(tmp_path), "HF_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=900)

    assert main(["predict", "--model", "defended", "--data", "big.parquet", "--output", "command.parquet"]) == 0
    expected = pq.read_table("command.parquet").drop_columns("radius").to_pylist()
    assert len({(row["predicted_label"], row["certified"]) for row in expected}) == 4
    assert pq.read_table("scored").sort_by("id").to_pylist() == [
        row | {"reason": row["reason"] or ""} for row in expected
    ]
