"""The two bounds on robust accuracy: proofs from below, and attacks from above."""

from robustnlp.evaluation import _guard_proofs as _guard_proofs  # Registers its proof.
from robustnlp.evaluation import _vote_proofs as _vote_proofs  # Likewise.
from robustnlp.evaluation import _window_proofs as _window_proofs  # Likewise.
