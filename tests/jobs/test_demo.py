import json


def test_the_demo_tells_the_whole_story(tmp_path, cli):
    said = cli("demo", "--out", tmp_path / "demo").stdout
    assert said.splitlines()[-1] == f"Report: {tmp_path / 'demo' / 'report.html'}"
    summary = json.loads((tmp_path / "demo" / "summary.json").read_text())
    truth = summary["truth"]
    assert (summary["kidnappings"], summary["last_state"]) == (1, "tracking")
    assert truth["found_at_first"] >= 0.99 * truth["goods"]
    assert summary["missing"] - 1 <= truth["taken_and_reported"] >= 0.8 * truth["taken"]
    assert summary["moved"] - 1 <= truth["moved_and_reported"] >= 0.6 * truth["moved"]
    assert summary["inputs"]["previous"] == str(tmp_path / "demo" / "monday")
