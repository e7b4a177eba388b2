"""Rows that wait for another night come back as they were, however their file was written."""

import pandas as pd
import pytest

import tfgraphrec as gr
from tfgraphrec.cli.held_rows import hold, path_for
from tfgraphrec.cli.loading import read_events
from tfgraphrec.storage.model_folder import ModelFolder

FILES = {
    "no header": ("1 a 4.5\n007 b 3\n1 b 4\n", {"user": 0, "item": 1, "rating": 2}),
    "day first": (
        "user;item;at\n1;a;02/03/2024\nx;5;\n1;a;01/04/2024\n",
        {"time": "at", "time_format": "%d/%m/%Y"},
    ),
    "milliseconds": ("user,item,at\n1,a,5000\n2,b,70000\n", {"time": "at", "time_format": "ms"}),
    "kinds": (
        "user,item,did,n\n1,a,1,2\n2,b,2,-1\n2,a,2,0.5\n",
        {"event": "did", "goal": "2", "weight": "n"},
    ),
    "labels": ("user,item,hit\n1,a,0\n1,a,0\nNA,b,1\n", {"label": "hit", "missing": []}),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_round_trip(kind, tmp_path):
    text, options = FILES[kind]
    (tmp_path / "log.txt").write_text(text)
    data, folder = gr.Data(tmp_path / "log.txt", **options), ModelFolder(tmp_path)
    events = read_events(data, tmp_path / "log.txt")
    hold(folder, events, path := path_for(events, folder.waiting))
    pd.testing.assert_frame_equal(read_events(data, path).events, data.events)
    assert path_for(read_events(data, path), folder.waiting) == path
