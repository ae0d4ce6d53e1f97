from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from samples import YEAST, mixed_frame, noise

from rarewood import ForestClassifier, MSRDSelector

MARKUP = '<script src="x">$a_{$ &amp; {{ 1 }}'


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def test_each_command_writes_a_whole_page(rarewood):
    members = ["--members", "logistic,naive_bayes"]
    for arguments, n_plots, heading in (
        (["train", YEAST, "-o", "m.rw", *members], 4, "The ensemble"),
        (["evaluate", "m.rw", YEAST], 4, "in the training data"),
        (["cv", YEAST, "--method", "forest"], 4, "5 folds"),
        (["rank", YEAST], 0, "Feature weights"),
    ):
        found = rarewood(*arguments, "--report", "r.html", "--json")
        page = Parsed(Path("r.html").read_text())
        assert page.tags.count("svg") == n_plots
        assert heading in page.text
        assert all(link.startswith("#") for link in page.links)
        assert not n_plots or f"{found['auc']:.3f}" in page.text


@pytest.mark.parametrize("n_classes", [2, 3])
def test_names_and_labels_stay_text(n_classes):
    frame = mixed_frame(n_rows=500).rename(columns={"f0": MARKUP}).drop(columns="protein")
    frame["class"] = np.array([MARKUP[:24], "_b", "c"])[
        np.digitize(frame[MARKUP], [0, 1]) % n_classes
    ]
    for estimator in (ForestClassifier(30), MSRDSelector(n_features=2)):
        report = estimator.fit(frame, "class").report()
        page = Parsed(report.html)
        assert "script" not in page.tags
        assert MARKUP in page.text
        assert Parsed(report._repr_html_()).tags == ["iframe"]


def test_pages_without_a_score_and_with_many_labels():
    X, y = noise(n_rows=200, n_positives=1)
    assert "no held-out score" in ForestClassifier(9).fit(X, y).report().html
    assert "Micro-F1" in ForestClassifier(9).fit(X, np.c_[y, X[:, 0] > 0]).report().html
