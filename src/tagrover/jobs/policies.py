"""From `--policy NAME|PATH` to a pilot. PyTorch is imported only for a learned policy."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tagrover.errors import InputError
from tagrover.jobs.config import AnyPath, Config
from tagrover.learning.settings import CONFIG_FILE, WEIGHTS_FILE
from tagrover.navigation.masks import Masks
from tagrover.navigation.pilot import POLICIES, Pilot, make_policy
from tagrover.sensors.reader import ReaderModel
from tagrover.world import OccupancyGrid, Robot

if TYPE_CHECKING:
    from tagrover.learning.weights import Trained


def require_learn_extra(what: str) -> None:
    if not all(map(find_spec, ("torch", "safetensors", "huggingface_hub"))):
        raise InputError(f"{what} needs PyTorch; install it with: pip install 'tagrover[learn]'")


def is_learned(policy: object) -> bool:
    return not callable(policy) and policy not in POLICIES


def check_policy(policy: AnyPath, config: Config) -> None:
    """Refuse a policy that cannot drive before any work starts, and fetch its encoder."""
    if is_learned(policy) and (settings := _read(policy).settings).uses_encoder:
        from tagrover.learning.encoders import find_weights

        find_weights(settings.encoder, config.learning.encoder_folder)


def make_pilot(
    policy: AnyPath,
    robot: Robot,
    config: Config,
    *,
    grid: OccupancyGrid | None = None,
    keep_out: OccupancyGrid | None = None,
    speed_mask: OccupancyGrid | None = None,
    model: ReaderModel | None = None,
    seed: int = 0,
    endless: bool = False,
) -> Pilot:
    """A policy by name, or from a run folder of `train`. An `endless` learned policy never ends the count itself."""
    navigation = config.navigation
    if not is_learned(policy):
        return make_policy(
            str(policy),
            robot,
            grid=grid,
            keep_out=keep_out,
            speed_mask=speed_mask,
            model=model,
            settings=navigation,
            seed=seed,
        )
    trained, masks = _read(policy), Masks(robot, navigation, keep_out, speed_mask)
    from tagrover.learning.policy import LearnedPolicy

    learned = LearnedPolicy(
        trained,
        robot,
        grid=grid,
        masks=masks,
        model=model,
        navigation=navigation,
        settings=config.learning,
        endless=endless,
    )
    return Pilot(learned, robot, keep_out=keep_out, speed_mask=speed_mask, settings=navigation)


def _read(policy: AnyPath) -> "Trained":
    path = Path(policy)
    folder = path.parent if path.name in (CONFIG_FILE, WEIGHTS_FILE) else path
    if not (folder / CONFIG_FILE).is_file():
        cause = (
            f"no policy is named {str(policy)!r}; choose from {', '.join(POLICIES)}, or give a run folder of `train`"
        )
        raise InputError(cause, place="--policy")
    require_learn_extra("a learned policy")
    from tagrover.learning.weights import Trained

    return Trained.read(folder)
