"""Files from Weka, Mulan, MEKA, KEEL, Mahout, UCI and libsvm, if they lie beside the project."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file
from table_samples import assert_same, load

from rarewood.errors import RarewoodError

FOLDER = Path(__file__).parents[3] / "shared/data/formats"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the public format samples are absent")


@pytest.mark.parametrize(
    ("name", "options", "rows", "features", "nominal", "labels", "missing"),
    [
        ("weather.numeric.arff", {}, 14, 4, 2, 1, 0),
        ("labor.arff", {}, 57, 16, 8, 1, 326),
        ("breast-cancer.arff", {}, 286, 9, 9, 1, 9),
        ("vote.arff", {}, 435, 16, 16, 1, 392),
        ("sick.arff", {}, 3772, 29, 22, 1, 6064),
        ("FilterTest.arff", {"label": "NominalAtt1"}, 21, 3, 1, 1, 4),
        ("flags.arff", {}, 194, 19, 9, 7, 0),
        ("medical-train.arff", {}, 333, 1449, 0, 45, 0),
        ("Music-test.arff", {}, 101, 71, 0, 6, 0),
        ("ecoli4.dat", {}, 336, 7, 0, 1, 0),
        ("cleveland-0_vs_4.dat", {}, 177, 13, 0, 1, 4),
        ("lymphography-normal-fibrosis.dat", {}, 148, 18, 15, 1, 0),
        ("page-blocks-5-1tst.data", {"header": "10 N L"}, 548, 10, 0, 1, 0),
        ("page-blocks-5-1tst.data", {"header": FOLDER / "page-blocks.header"}, 548, 10, 0, 1, 0),
        ("glass.data", {}, 214, 9, 0, 1, 0),
        ("glass.data", {"header": "I 9 N L"}, 214, 9, 0, 1, 0),
        ("hepatitis.data", {"label": "1"}, 155, 19, 0, 1, 167),
        ("ecoli.data", {}, 336, 7, 0, 1, 0),
    ],
)
def test_shapes(name, options, rows, features, nominal, labels, missing):
    found = load(FOLDER / name, **options)
    assert (found.X.shape, found.y.shape) == ((rows, features), (rows, labels))
    assert (len(found.schema.nominal), np.isnan(found.X).sum()) == (nominal, missing)


@pytest.mark.parametrize("name", ["heart_scale", "mrmd_test.libsvm"])
def test_libsvm_files_agree_with_scikit_learn(name):
    X, y = load_svmlight_file(FOLDER / name, dtype=np.float32)
    found = load(FOLDER / name)
    assert_array_equal(found.X, X.toarray())
    assert list(map(float, found.labels)) == y.tolist()


@pytest.mark.parametrize(("name", "copy"), [("sick.arff", "sick"), ("ecoli4.dat", "ecoli4")])
def test_files_agree_with_their_parquet_copies(name, copy):
    assert_same(load(FOLDER / name), load(FOLDER.parent / f"imbalanced/{copy}.parquet"))


def test_the_ecbdl14_header_reads_rows_of_that_table(tmp_path):
    import pandas as pd

    sample = FOLDER.parent / "wide/ecbdl14_sample100.parquet"
    pd.read_parquet(sample).to_csv(tmp_path / "rows.data", header=False, index=False)
    for header in (FOLDER / "ECBDL14subset.header", "3 N 18 C 18 N 54 C 38 N 20 C 480 N L"):
        assert_same(load(tmp_path / "rows.data", header=header), load(sample))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("ReutersCorn-test.arff", {}, "no feature to learn from"),
        ("airline.arff", {}, "holds dates or times, not classes"),
        ("FilterTest.arff", {}, "'NominalAtt1', 'NominalAtt2' hold categories"),
        ("ECBDL14subset.header", {}, "has no rows"),
        ("flags.xml", {}, "XML"),
        ("page-blocks.info", {}, "is not text"),
        ("page-blocks-5-1tst.data", {"header": FOLDER / "page-blocks.info"}, "binary .info"),
        ("peptide_sequences.txt", {}, "FASTA"),
    ],
)
def test_files_without_a_task_are_refused_with_the_cause(name, options, cause):
    with pytest.raises(RarewoodError, match=cause):
        load(FOLDER / name, **options)
