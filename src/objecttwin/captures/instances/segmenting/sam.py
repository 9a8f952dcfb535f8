"""SAM 2.1, as a segmenter. It runs on one CPU thread, so that a mask never depends on cores."""

import hashlib
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.files import user_cache
from objecttwin.captures.instances.segmenting.embeddings import Embedding, EmbeddingCache
from objecttwin.captures.instances.segmenting.prompts import Prompt, Proposal, Proposer
from objecttwin.geometry.arrays import Pixels
from objecttwin.measures import encoders

MODEL = "facebook/sam2.1-hiera-tiny"
EXTRAS = encoders.EXTRAS
_INSTALL = 'In a checkout, run: pip install ".[clicks]"'
_SIDE_PX = 1024
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def require_installed() -> None:
    for package in EXTRAS:
        if find_spec(package) is None:
            raise InputError(f"Clicks are segmented by SAM 2.1, which needs {package}. {_INSTALL}")


def fetch(may_download: bool = True) -> encoders.Checkpoint:
    require_installed()
    return encoders.fetch(MODEL, may_download=may_download, kinds=("sam2", "sam2_video"))


class Sam:
    def __init__(self, checkpoint: encoders.Checkpoint) -> None:
        folder: Path = checkpoint.folder
        try:
            import torch
            import transformers

            kind = transformers.Sam2Model
        except (ImportError, AttributeError) as error:
            raise InputError(f"SAM 2.1 cannot start ({error}). {_INSTALL}") from error
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # it would list the video model's layers
        try:
            self._model, loaded = kind.from_pretrained(
                folder, local_files_only=True, dtype=torch.float32, output_loading_info=True
            )
            if absent := sorted(loaded["missing_keys"]):  # they would be left random
                raise KeyError(absent[0])
        except Exception as error:  # safetensors and torch each raise their own
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise InputError(f"{folder}: does not load ({cause}). Delete it.") from error
        self._model.eval()
        self._revision, self._cache = checkpoint.revision, EmbeddingCache(user_cache("embeddings"))

    def __call__(self, photograph: Pixels) -> Proposer:
        digest = hashlib.sha256(f"{self._revision} {_SIDE_PX} {photograph.shape}".encode())
        digest.update(photograph.tobytes())
        if (embedding := self._cache.get(digest.hexdigest())) is None:
            self._cache.put(digest.hexdigest(), embedding := self._encode(photograph))
        return partial(self._propose, embedding, photograph.shape[:2])

    def _encode(self, photograph: Pixels) -> Embedding:
        import torch
        from PIL import Image

        torch.set_num_threads(1)
        square = Image.fromarray(photograph).resize((_SIDE_PX,) * 2, Image.Resampling.BILINEAR)
        values = torch.from_numpy((np.array(square, np.float32) / 255 - _MEAN) / _STD)
        with torch.inference_mode():
            levels = self._model.get_image_embeddings(values.permute(2, 0, 1)[None])
        # Rounded here, so that a fresh embedding gives the masks that a stored one does.
        return [level.half().contiguous().numpy() for level in levels]

    def _propose(
        self, embedding: Embedding, shape: tuple[int, ...], prompt: Prompt
    ) -> list[Proposal]:
        """Gives one mask for a box, and otherwise three: a whole, a part and a smaller part."""
        import torch

        torch.set_num_threads(1)
        scale = _SIDE_PX / np.array(shape[::-1])

        def scaled(points: object) -> "torch.Tensor":
            return torch.tensor((np.array(points) + 0.5) * scale - 0.5, dtype=torch.float32)

        asked = {}
        if prompt.on or prompt.off:
            asked["input_points"] = scaled(prompt.on + prompt.off)[None, None]
            asked["input_labels"] = torch.tensor([[[1] * len(prompt.on) + [0] * len(prompt.off)]])
        if prompt.box:
            asked["input_boxes"] = scaled(prompt.box).reshape(1, 1, 4)
        with torch.inference_mode():
            levels = [torch.from_numpy(level).float() for level in embedding]
            found = self._model(image_embeddings=levels, multimask_output=not prompt.box, **asked)
            logits = torch.nn.functional.interpolate(found.pred_masks[0], shape, mode="bilinear")
        return [*map(Proposal, found.iou_scores[0, 0].tolist(), logits[0].numpy() > 0)]
