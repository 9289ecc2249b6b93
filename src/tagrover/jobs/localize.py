"""`localize`: where the robot was on a drive."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import read_map
from tagrover.formats.run import Run, new_run, open_run, write_summary
from tagrover.jobs.config import AnyPath, Config, load_config
from tagrover.jobs.localize_batch import localize_batch
from tagrover.jobs.localizers import check_senses, make_localizer, read_landmarks
from tagrover.jobs.replay import replay
from tagrover.localization.detectors import ScoreRecorder, check_false_alarm_rate, fit_threshold, make_detector
from tagrover.progress import Progress, silent
from tagrover.report.run import write_report


def localize(
    drive: AnyPath | Sequence[AnyPath],
    *,
    out: AnyPath,
    map: AnyPath | None = None,
    start: Sequence[float] | None = None,
    robot: AnyPath | None = None,
    model: AnyPath | None = None,
    tags: AnyPath | None = None,
    previous: AnyPath | None = None,
    reads: AnyPath | None = None,
    clock_offset: float | None = None,
    scan_topics: Sequence[str] | None = None,
    odom_topic: str | None = None,
    particles: int | None = None,
    beams: int | None = None,
    lidar_model: str | None = None,
    detector: str | None = None,
    threshold: float | None = None,
    false_alarm_rate: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    config: AnyPath | Config | None = None,
    progress: Progress = silent,
) -> Run:
    """Localize a drive on a `map`, on known tags (`tags` or `previous`), or on both. Its own poses are never used.

    `start` is (x, y, yaw); without it the robot is searched for. With `false_alarm_rate` the drive is taken to be free
    of kidnappings, and the summary gets the detector's `fitted_threshold` for that share of false alarms a step.
    Several drives each get a run folder inside `out`, and the summary's `drives` has their figures by its name.
    """
    if cluster is not None or not isinstance(drive, str | PathLike):
        return localize_batch(localize, **locals())
    settings = load_config(config).localization.overridden(
        particles=particles, beams=beams, lidar_model=lidar_model, detector=detector, threshold=threshold
    )
    if false_alarm_rate is not None:
        check_false_alarm_rate(false_alarm_rate)
    chosen = make_detector(settings.detector, settings.threshold)
    recorder = None if false_alarm_rate is None else ScoreRecorder(chosen)
    grid = None if map is None else read_map(Path(map))
    landmarks, reader = read_landmarks(tags, previous), None
    if model is not None:
        from tagrover.formats.model import read_model

        reader = read_model(Path(model))
        if landmarks is None and reader.site is None:
            raise InputError("needs known tags too, as --tags or --previous", place="--model")
        landmarks = reader.site.tags if landmarks is None and reader.site else landmarks
    inputs = {"drive": drive, "reads": reads, "robot": robot, "map": map, "model": model}
    inputs |= {"tags": tags, "previous": previous}
    with new_run(out, config, *inputs.values()) as folder:
        source = open_drive(
            drive,
            robot=robot,
            reads=reads,
            clock_offset=clock_offset,
            scan_topics=scan_topics,
            odom_topic=odom_topic,
            progress=progress,
        )
        check_senses(source, drive, on_map=grid is not None, on_tags=landmarks is not None)
        source.problems.extend(reader.faults_corrected(source.robot) if reader else ())
        localizer = make_localizer(source.robot, grid, landmarks, reader, start, settings, seed, recorder or chosen)
        result = replay(source, localizer, progress=progress)
        if not len(result.track):
            raise InputError(" ".join(["gave nothing to localize by.", *source.problems]), drive)
        summary = result.summary()
        if recorder is not None and false_alarm_rate is not None:
            summary["fitted_threshold"] = fit_threshold(recorder.scores, false_alarm_rate)
        used = settings.model_dump() | {"start": None if start is None else list(start), "seed": seed}
        result.write(folder)
        write_report(
            folder / "report.html",
            title=f"Localization of {Path(drive).resolve().name}",
            figures=result.headlines(),
            grid=grid,
            track=result.track,
            events=result.events,
            replay=result.moments,
            notes=source.problems,
        )
        write_summary(folder, "localize", summary | {"inputs": inputs, "settings": used, "problems": source.problems})
    return open_run(out)
