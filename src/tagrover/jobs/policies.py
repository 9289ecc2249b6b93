"""From `--policy NAME|PATH` to a pilot. PyTorch is imported only for the paper's networks."""

from os import PathLike
from pathlib import Path

from tagrover.errors import InputError
from tagrover.extras import require_extra
from tagrover.jobs.config import AnyPath, Config
from tagrover.learning.agenda import Agenda
from tagrover.learning.ending import Ending
from tagrover.learning.polar.haunts import Haunts
from tagrover.learning.polar.steering import PolarSteering, network_chooser
from tagrover.learning.policy import LearnedPolicy, Steering
from tagrover.learning.senses import Senses
from tagrover.learning.weights import CONFIG_FILE, SHIPPED, WEIGHTS_FILE, Trained
from tagrover.navigation.masks import Masks
from tagrover.navigation.pilot import POLICIES, Pilot, make_policy
from tagrover.sensors.reader import ReaderModel
from tagrover.world import OccupancyGrid, Robot

NAMES = (*POLICIES, "cmrm")


def require_torch(purpose: str) -> None:
    require_extra("learn", "torch", "huggingface_hub", purpose=purpose)


def is_learned(policy: object) -> bool:
    return not callable(policy) and policy not in POLICIES


def own_folder(policy: object) -> Path | None:
    """Of a policy that the user trained. A name beats a folder of that name."""
    if policy in NAMES or not isinstance(policy, str | PathLike):
        return None
    path = Path(policy)
    return path.parent if path.name in (CONFIG_FILE, WEIGHTS_FILE) else path


def check_policy(policy: AnyPath, config: Config) -> None:
    """Refuse a policy that cannot drive before any work starts, and fetch its encoder."""
    if not is_learned(policy):
        return
    if (trained := _read(policy)).settings.network == "polar":
        network_chooser(trained)
        return
    from tagrover.learning.paper.encoders import find_weights
    from tagrover.learning.paper.network import restore

    restore(trained)
    if trained.settings.uses_encoder:
        find_weights(trained.settings.encoder, config.learning.encoder_folder)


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
    senses = Senses(robot, grid, Masks(robot, navigation, keep_out, speed_mask), model)
    trained, agenda = _read(policy), None
    if trained.settings.network == "polar":
        agenda, decide_s = Agenda(senses, navigation.required_dose), trained.settings.decide_s
        choose = network_chooser(trained, Haunts(agenda, decide_s))
        steering: Steering = PolarSteering(choose, senses, agenda, decide_s)
    else:
        from tagrover.learning.paper.steering import PaperSteering

        steering = PaperSteering(trained, senses, config.learning.encoder_folder)
    learned = LearnedPolicy(steering, Ending(senses, navigation, config.learning, agenda), endless)
    return Pilot(learned, robot, keep_out=keep_out, speed_mask=speed_mask, settings=navigation)


def _read(policy: AnyPath) -> Trained:
    folder = own_folder(policy) or SHIPPED
    if not (folder / CONFIG_FILE).is_file():
        cause = f"no policy is named {str(policy)!r}; choose from {', '.join(NAMES)}, or give a run folder of `train`"
        raise InputError(cause, place="--policy")
    if (trained := Trained.read(folder)).settings.network != "polar":
        require_torch("a policy with the paper's network")
    return trained
