"""What to tell the user where a renderer on a GPU cannot run. It is never an asset's fault."""

from objecttwin.base.errors import MayPass

ONE_AT_A_TIME = "Run one job on it at a time, with `--resources gpu=1`"


def cannot_run(renderer: str, cause: str, fix: str) -> MayPass:
    return MayPass(f"The renderer {renderer} cannot run: {cause}. {fix}, or use `cpu`.")


def out_of_memory(renderer: str) -> MayPass:
    return cannot_run(renderer, "the GPU is out of memory", ONE_AT_A_TIME)
