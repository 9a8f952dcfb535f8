"""Pretrained image encoders, DINOv2 and CLIP, named by a Hugging Face name or a folder.

`fetch` is for the host that starts a run, and is all that uses the network. Jobs open the
`Checkpoint` that it gave, so that all of a run uses one revision.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.errors import InputError, MayPass
from objecttwin.geometry.arrays import Floats32, Pixels

EXTRAS = ("torch", "transformers")
_INSTALL = 'In a checkout, run: pip install ".[controls]"'
_SETTINGS = ("config.json", "preprocessor_config.json")
# In order of preference; a repository often holds both.
_WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")
_CLASSES = {
    "dinov2": "Dinov2Model",
    "dinov2_with_registers": "Dinov2WithRegistersModel",
    "clip": "CLIPModel",
    "clip_vision_model": "CLIPVisionModelWithProjection",
}
_GPU_BATCH = 32


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    revision: str  # the hub's commit, or `sha256:` and the digest of a folder's model files


def require_installed() -> None:
    for package in EXTRAS:
        if find_spec(package) is None:
            raise InputError(f"An image encoder needs {package}. {_INSTALL}")


def fetch(
    model: str | Path,
    revision: str | None = None,
    may_download: bool = True,
    kinds: Collection[str] = _CLASSES,
) -> Checkpoint:
    """Finds a folder, if `model` is a `Path`; else the hub's model, downloaded unless cached.

    What is cached is not checked for updates: a study's numbers must not move unasked.
    """
    require_installed()
    if isinstance(model, Path):
        digests = {path.name: file_digest(path) for path in model_files(model, kinds)}
        return Checkpoint(model, f"sha256:{json_digest(digests)}")
    from huggingface_hub import snapshot_download

    download = partial(snapshot_download, model, revision=revision)
    for offline in (True, False) if may_download else (True,):
        for weights in _WEIGHTS:
            try:
                found = download(allow_patterns=[*_SETTINGS, weights], local_files_only=offline)
                model_files(folder := Path(found), kinds)
            except Exception as error:  # its HTTP library, and so its errors, vary by release
                cause = str(error).strip().partition("\n")[0]
            else:
                return Checkpoint(folder, folder.name)
    if not may_download:
        raise InputError(f"{model!r} is neither a folder nor in Hugging Face's cache.")
    raise MayPass(
        f"The encoder {model!r} cannot be had from Hugging Face ({cause}). Check its name and "
        "the network, or give the path of a folder that holds it."
    )


def model_files(folder: Path, kinds: Collection[str] = _CLASSES) -> list[Path]:
    """Lists the files that decide a model's output, if it is whole and of a known kind."""
    fix = "Give a folder with a DINOv2 or CLIP model's files from Hugging Face."
    weights = next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])
    files = [*(folder / name for name in _SETTINGS), *(weights or [folder / "model.safetensors"])]
    if absent := [path.name for path in files if not path.is_file()]:
        raise InputError(f"{folder}: has no {', '.join(absent)}. {fix}")
    if (kind := _settings(files[0]).get("model_type")) not in kinds:
        raise InputError(f"{folder}: holds a model of type {kind!r}. {fix}")
    return files


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Copy it again.") from error


class _Encoder(ABC):
    """On a CUDA GPU if there is one. On the CPU, `threads` changes no bit of a result."""

    side_px: int

    def __init__(self, folder: Path, threads: int, depth_share: float) -> None:
        preprocessing = _settings(model_files(folder)[1])
        try:
            import torch
            import transformers
        except ImportError as error:
            raise InputError(f"An image encoder cannot start ({error}). {_INSTALL}") from error

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.backends.cudnn.enabled = False  # it would round the pixels to ten bits
        self._threads = threads
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # it would list every layer that is left out
        try:
            config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True)
            self._vision = vision = getattr(config, "vision_config", config)
            vision.num_hidden_layers = max(int(vision.num_hidden_layers * depth_share), 1)
            kind = getattr(transformers, _CLASSES[config.model_type])
            self._model, loaded = kind.from_pretrained(
                folder,
                config=config,
                local_files_only=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
            crop = preprocessing["crop_size"]
            self.side_px = int(crop["height"] if isinstance(crop, dict) else crop)
            self._mean, self._std = (
                np.array(preprocessing[key], np.float32) for key in ("image_mean", "image_std")
            )
        except Exception as error:  # safetensors, pickle and torch each raise their own
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise InputError(f"{folder}: does not load ({cause}). Copy it again.") from error
        # transformers would carry on with random weights in their place.
        if absent := sorted(loaded["missing_keys"]):
            raise InputError(f"{folder}: its weights lack {absent[0]}. Copy the model again.")
        self._model.eval().to(self.device)
        self._is_clip = config.model_type.startswith("clip")

    def embed(self, images: Sequence[Pixels]) -> Floats32:
        """Gives unit vectors for (h, w, 3) sRGB images, cut square and resized to `side_px`."""
        import torch

        # Threads share out whole images, since torch's own would change the order of its sums.
        size, threads = (_GPU_BATCH, 1) if self.device == "cuda" else (1, self._threads)
        batches = [images[start : start + size] for start in range(0, len(images), size)]
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return np.concatenate(list(pool.map(self._embed_batch, batches)))

    def _embed_batch(self, images: Sequence[Pixels]) -> Floats32:
        import torch
        from PIL import Image, ImageOps

        squares = [ImageOps.fit(Image.fromarray(one), (self.side_px,) * 2) for one in images]
        values = (np.array(squares, np.float32) / 255 - self._mean) / self._std
        batch = torch.from_numpy(values).permute(0, 3, 1, 2).contiguous().to(self.device)
        with torch.inference_mode():
            if self._is_clip:
                output = self._model.vision_model(pixel_values=batch, interpolate_pos_encoding=True)
            else:
                output = self._model(pixel_values=batch)
            return torch.nn.functional.normalize(self._features(output), dim=-1).cpu().numpy()

    @abstractmethod
    def _features(self, output: Any) -> Any: ...


class ImageEncoder(_Encoder):
    """What an image shows: (n, d), CLIP's image embedding or DINOv2's class token."""

    def __init__(self, folder: Path, threads: int = 1) -> None:
        super().__init__(folder, threads, depth_share=1)

    def _features(self, output: Any) -> Any:
        pooled = output.pooler_output
        return self._model.visual_projection(pooled) if self._is_clip else pooled


class PatchEncoder(_Encoder):
    """What lies where: (n, across * across, d), the middle layer's patch tokens, row by row.

    Later layers are trained to ignore much of colour and viewpoint, and are not run.
    """

    def __init__(self, folder: Path, across: int, threads: int = 1) -> None:
        super().__init__(folder, threads, depth_share=0.5)
        self.across = across
        self.side_px = across * self._vision.patch_size

    def _features(self, output: Any) -> Any:
        return output.last_hidden_state[:, -(self.across**2) :]  # past the class and registers
