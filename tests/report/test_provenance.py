from dataclasses import replace

from marginlab.report.rendering.provenance import environment, provenance
from marginlab.report.rendering.summary import write_summary
from tests.support import MACHINES, read_csv, settings_with

ERRORS = {"amm": [3, 4], "gamm": [1, 2]}


def test_imported_and_adopted_runs_are_named(results_with):
    def changes(run):
        return {"adopted_from": "old-id"} if run.method == "amm" else {}

    results = results_with(settings_with(e=MACHINES | {"title": "Boards"}), ERRORS, changes=changes)
    results = replace(results, imported=dict.fromkeys(results.records, "theirs.zip"))
    imported, adopted, *_ = provenance(results).points
    assert imported == "Imported from theirs.zip, and not trained here: all 4 finished runs."
    assert adopted.startswith("Adopted") and "2 runs (2 in “Boards”)" in adopted
    write_summary(results)
    marks = [(row["imported_from"], row["adopted_from"]) for row in read_csv("reports/s/runs.csv")]
    assert marks == [("theirs.zip", "old-id")] * 2 + [("theirs.zip", "")] * 2


def test_a_classifiers_own_libraries_are_listed_under_its_name(results_with):
    results = results_with(settings_with(e=MACHINES), ERRORS)
    for record in results.records.values():
        record["context"]["versions"] = {"numpy": "2.1"} | (
            {"lightgbm": "4.6"} if record["method"] == "amm" else {}
        )
    points = environment(results)
    assert {"Software: numpy 2.1 (4 runs).", "Libraries of AMM: lightgbm 4.6 (2 runs)."} <= set(points)


def test_no_folder_of_this_machine_is_named(here, results_with):
    file = here / "my data" / "plants.csv"
    file.parent.mkdir()
    file.write_text("x,class\n" + "".join(f"{n / 7},{'ab'[n % 2]}\n" for n in range(40)))
    notices = [f"{file}: line 3 is blank, as in '/home/someone/b.csv'; 1/2 of km/h."]
    settings = settings_with({"board": {"path": str(file)}}, e=MACHINES)
    section = provenance(results_with(settings, ERRORS, changes=lambda run: {"notices": notices}))
    assert "Data, board: plants.csv: line 3 is blank, as in 'b.csv'; 1/2 of km/h." in section.points
    assert ".../plants.csv" in section.listing and "my data" not in repr(section)
