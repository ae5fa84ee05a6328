"""Models on ONNX Runtime. Only the export needs PyTorch or transformers."""

import os

# Or ONNX Runtime would report its use to its maker. It reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
