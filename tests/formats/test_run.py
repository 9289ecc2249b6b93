import pytest

from tagrover.errors import InputError
from tagrover.formats.run import new_run, open_run, write_summary


def finish(out, **entries):
    with new_run(out) as folder:
        write_summary(folder, "test", entries)


def test_an_earlier_run_is_kept(tmp_path):
    for number in range(3):
        finish(tmp_path / "run", number=number)
    assert [open_run(tmp_path / name).summary["number"] for name in ("run.1", "run.2", "run")] == [0, 1, 2]


def test_a_failed_run_leaves_everything_as_it_was(tmp_path):
    finish(tmp_path / "run", number=0)
    for name in "run", "other":
        with pytest.raises(ZeroDivisionError), new_run(tmp_path / name) as folder:
            write_summary(folder, "test", {"number": 1 // 0})
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")) == ["run", "run/summary.json"]


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text('{"mine": true}')
    with pytest.raises(InputError, match="not a run"):
        finish(tmp_path)


def test_what_a_killed_run_left_does_not_block_the_next(tmp_path):
    (tmp_path / "run" / ".run.0123abcd.partial").mkdir(parents=True)
    finish(tmp_path / "run", number=1)
    assert open_run(tmp_path / "run").summary["number"] == 1


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer tagrover"):
        open_run(tmp_path)


def test_a_run_that_ends_during_another_is_kept(tmp_path):
    with new_run(tmp_path / "run") as folder:
        finish(tmp_path / "run", number=0)
        write_summary(folder, "test", {"number": 1})
    assert [open_run(tmp_path / name).summary["number"] for name in ("run.1", "run")] == [0, 1]
    assert open_run(tmp_path / "run").summary["earlier_run"] == str(tmp_path / "run.1")


@pytest.mark.parametrize("given", ["run", "run/summary.json", "link/summary.json"])
def test_an_input_is_never_set_aside(tmp_path, given):
    finish(tmp_path / "run")
    (tmp_path / "link").symlink_to(tmp_path / "run")
    with pytest.raises(InputError, match="is an input, and lies in --out"), new_run(tmp_path / "run", tmp_path / given):
        pass


def test_nor_is_the_image_of_a_map_that_lies_elsewhere(tmp_path):
    finish(tmp_path / "run")
    (tmp_path / "run/map.pgm").write_text("P2 1 1 255 0")
    (plan := tmp_path / "map.yaml").write_text("image: run/map.pgm\nresolution: 0.05\norigin: [0, 0, 0]\n")
    with pytest.raises(InputError, match=r"map\.pgm: is an input"), new_run(tmp_path / "run", plan):
        pass


def test_a_yaml_file_that_is_no_map_may_be_an_input(tmp_path):
    finish(tmp_path / "run")
    (metadata := tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: {}\n")
    with new_run(tmp_path / "run", metadata) as folder:
        write_summary(folder, "test", {})
    assert (tmp_path / "run.1").is_dir()
