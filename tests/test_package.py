import subprocess
import sys
from pathlib import Path

import robustnlp as rn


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
