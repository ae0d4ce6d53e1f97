import json
import signal
import sys

import pytest

from rarewood.cli.app import main


@pytest.fixture
def rarewood(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in an empty folder. Returns what it printed, as data
    with `--json`; with `fails=True`, its error message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["rarewood", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        out, err = capsys.readouterr()
        assert bool(leaving.value.code) == fails, err
        return err if fails else json.loads(out) if "--json" in arguments else out

    return run
