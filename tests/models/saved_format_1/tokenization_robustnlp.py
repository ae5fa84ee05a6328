# Lets trust_remote_code=True load the tokenizer.
from robustnlp.hf import DefendedTokenizer  # noqa: F401
