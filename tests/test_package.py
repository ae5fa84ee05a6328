import re
import subprocess
import sys
import tomllib
from pathlib import Path

import robustnlp as rn
from tests.pages import ROOT, samples


def test_certifying_a_function_imports_neither_torch_nor_transformers():
    program = """
import sys, robustnlp as rn, robustnlp.cli
robustnlp.cli._parser()
rn.certify(rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=rn.Encoder.build({"at": 1})), ["at"])
assert not {"torch", "transformers", "pandas", "matplotlib"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(rn.__file__).parents[1], check=True)


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(rn, name).__doc__ for name in rn.__all__)


def test_the_install_without_pytorch_names_the_versions_that_the_package_does():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (commands,) = [sample for sample in samples("docs/serving.md", "sh") if "--no-deps" in sample]
    assert set() < set(re.findall(r'"(.*?)"', commands)) < set(required)
