from dataclasses import fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from biotite.structure.io import save_structure
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from protein_samples import (
    EXAMPLE,
    SHARED,
    atoms_of,
    chains,
    contact_set,
    needs_shared,
    pssm_text,
    write_protein,
)

from rarewood.bio.profiles import Profile, profile_of_sequence
from rarewood.bio.proteins.archive import read_archive, write_archive
from rarewood.bio.proteins.folders import find_proteins
from rarewood.bio.proteins.formats import read_ss2
from rarewood.bio.proteins.opening import open_chains
from rarewood.bio.proteins.structures import read_structure
from rarewood.errors import RarewoodError

RAW = SHARED / "proteins" / "raw"


def placed(tmp_path, atoms, chain, prefer=""):
    save_structure(str(tmp_path / "s.pdb"), atoms)
    return read_structure(tmp_path / "s.pdb").chain(
        "s", Profile(chain.sequence, chain.profile), prefer
    )


@pytest.mark.parametrize("suffix", [".pdb", ".cif"])
def test_unobserved_residues_get_no_coordinates(tmp_path, suffix):
    whole = chains()[0]
    seen = [*range(3, 20), *range(28, len(whole) - 2)]
    write_protein(tmp_path, whole, seen, suffix)
    (chain,) = open_chains(tmp_path).chains
    assert chain.observed.tolist() == seen
    assert_allclose(chain.cb[seen], whole.cb[seen], atol=1e-3)
    assert contact_set(chain) == {pair for pair in contact_set(whole) if set(pair) <= set(seen)}
    assert (chain.ss3[:3], chain.computed) == ("---", ("ss3", "asa"))
    assert_array_equal(np.flatnonzero(np.isfinite(chain.asa)), seen)


@pytest.mark.parametrize("gap", [range(20, 24), range(21, 25), range(22, 26)])
def test_the_bonds_place_a_gap_among_repeated_letters(tmp_path, gap):
    whole = chains()[0]
    whole = replace(whole, sequence=whole.sequence[:19] + "K" * 8 + whole.sequence[27:])
    seen = [k for k in range(len(whole)) if k not in gap]
    assert placed(tmp_path, atoms_of(whole, seen), whole).observed.tolist() == seen


def test_the_matching_chain_is_found_and_a_stranger_refused(tmp_path):
    wanted, other, stranger = chains()[:3]
    atoms = atoms_of(other) + atoms_of(wanted, range(30), "B") + atoms_of(wanted, name="C")
    assert len(placed(tmp_path, atoms, wanted).observed) == len(wanted)
    assert len(placed(tmp_path, atoms, wanted, prefer="B").observed) == 30
    with pytest.raises(RarewoodError, match=r"no chain of .* has the sequence"):
        placed(tmp_path, atoms, stranger)


def test_modified_residues_ligands_and_missing_atoms(tmp_path):
    whole = chains()[0]
    whole = replace(whole, sequence=whole.sequence[:5] + "MA" + whole.sequence[7:])
    ligand = atoms_of(whole, [6])
    ligand.hetero[:], ligand.res_id[:] = True, 900
    atoms = atoms_of(whole) + ligand
    atoms.res_name[atoms.res_id == 106], atoms.hetero[atoms.res_id == 106] = "MSE", True
    chain = placed(tmp_path, atoms[(atoms.res_id != 107) | (atoms.atom_name != "CB")], whole)
    assert read_structure(tmp_path / "s.pdb").peptides[0].sequence == whole.sequence
    assert chain.modified
    assert_allclose(chain.cb[7:], whole.cb[7:], atol=1e-3)
    assert np.linalg.norm(chain.cb[6] - chain.backbone[6, 1]) == pytest.approx(1.53, abs=0.1)


@pytest.mark.parametrize("name", ["x.pdb", "x.cif"])
@pytest.mark.parametrize(
    "text", ["", "hello\n", "data_x\nloop_\n_atom_site.id\n", "ATOM      1  N\n"]
)
def test_a_file_that_is_no_structure_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(RarewoodError, match=name):
        read_structure(tmp_path / name)


@pytest.mark.parametrize(
    ("files", "expected", "orphans"),
    [
        ("1ABC.pdb.gz 1abc.pssm 1abc.a3m 1abcA.aln", ["1abc 1abc.pssm 1ABC.pdb.gz"], 0),
        ("1abc.cif 1abcA.pssm", ["1abcA 1abcA.pssm 1abc.cif"], 0),
        ("p.cif p_A.pssm p_B.pssm", ["p_A p_A.pssm p.cif", "p_B p_B.pssm p.cif"], 0),
        ("T1-D1.pdb T1-D2.pdb T1.pssm", ["T1-D1 T1.pssm T1-D1.pdb", "T1-D2 T1.pssm T1-D2.pdb"], 0),
        ("p1.pdb p2.pdb p10.pssm p2.aln p2.fa", ["p10 p10.pssm", "p2 p2.aln p2.fa p2.pdb"], 1),
        ("pdb/a.pdb pssm/a.pssm ss/a.ss2", ["a a.pssm a.ss2 a.pdb"], 0),
        ("a/n.pdb a/q.pssm b/n.pdb b/q.pssm", ["a_q q.pssm n.pdb", "b_q q.pssm n.pdb"], 0),
    ],
)  # fmt: skip
def test_files_belong_together_by_name(tmp_path, files, expected, orphans):
    for name in files.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    proteins, left = find_proteins(tmp_path)
    assert [" ".join([p.name, *(path.name for path in p.paths)]) for p in proteins] == expected
    assert len(left) == orphans


def test_proteins_that_lack_a_file_are_named(tmp_path):
    a, b, c = chains()[:3]
    for chain in (a, b, c):
        write_protein(tmp_path, chain)
    (tmp_path / f"{b.id}.pssm").unlink()
    (tmp_path / f"{c.id}.pdb").unlink()
    found = open_chains(tmp_path).labelled()
    assert [chain.id for chain in found.chains] == [a.id]
    assert found.notes == (
        f"Left out for want of a profile: {b.id}.pdb.",
        f"Left out for want of a structure: {c.id}.",
    )
    assert len(open_chains(tmp_path / f"{a.id}.pdb").labelled().chains) == 1
    with pytest.raises(RarewoodError, match=f"no profile for {b.id}"):
        open_chains(tmp_path / f"{b.id}.pdb")


def test_a_bare_sequence_works_with_a_warning_and_lengths_are_limited(tmp_path):
    path = tmp_path / "p.fasta"
    path.write_text(">p\nmkvlawmkvlaw*\n")
    found = open_chains(path)
    assert (found.chains[0].sequence, "weaker" in found.notes[0]) == ("MKVLAW" * 2, True)
    for text, message in (
        ("A" * 5001, "limit is 5,000"),
        ("AAA", "at least 7"),
        ("A\n>q\nA", "several"),
    ):
        path.write_text(f">p\n{text}\n")
        with pytest.raises(RarewoodError, match=message):
            open_chains(path)


def test_psipred_must_describe_the_same_sequence(tmp_path):
    path = tmp_path / "p.ss2"
    path.write_text("# PSIPRED VFORMAT\n\n   1 G C   0.9  0.0  0.1\n   2 F H   0.1  0.9  0.0\n")
    assert read_ss2(path, "GF") == "CH"
    with pytest.raises(RarewoodError, match="same sequence"):
        read_ss2(path, "GFA")


def test_an_archive_gives_back_what_was_written(tmp_path):
    write_protein(tmp_path, chains()[0], range(4, 50))
    (tmp_path / "bare.pssm").write_text(pssm_text(chains()[1].sequence, chains()[1].profile))
    written = [*open_chains(tmp_path).chains, chains()[2]]
    write_archive(written, tmp_path / "c.parquet")
    for before, after in zip(written, read_archive(tmp_path / "c.parquet"), strict=True):
        for field in fields(before):
            old, new = getattr(before, field.name), getattr(after, field.name)
            same = (
                (lambda a, b: assert_allclose(a, b, atol=1e-3))
                if np.ndim(old) > 1
                else assert_equal
            )
            same(new, old)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row.pop("profile"), "no column profile"),
        (lambda row: row["profile"].pop(), "20 log-odds scores for each"),
        (lambda row: row["cb_y"].pop(), "in cb_y"),
        (lambda row: row["asa"].pop(), "its asa covers"),
        (lambda row: row.update(ss3=row["dssp"]), "not H, E or C"),
        (lambda row: row.update(sequence=None), "has no sequence"),
        (lambda row: row.update(profile="text"), "cannot read"),
        (lambda row: row.update(cb_x=np.multiply(row["cb_x"], 1000)), "thousandths"),
    ],
)  # fmt: skip
def test_a_bad_archive_is_refused_with_the_cause(tmp_path, change, message):
    (row,) = pq.read_table(EXAMPLE).slice(0, 1).to_pylist()
    change(row)
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "c.parquet")
    with pytest.raises(RarewoodError, match=message):
        open_chains(tmp_path / "c.parquet")


def test_splits_and_names_choose_chains():
    found = open_chains(EXAMPLE)
    test = found.split(None, "test")
    assert [len(each.chains) for each in (test, test.split(None, "train"), found.split("all"))] == [
        8,
        8,
        48,
    ]
    assert [chain.id for chain in found.named(["1BM8_A"]).chains] == ["1BM8_A"]
    with pytest.raises(RarewoodError, match="may be test, train, all"):
        found.split("valid")
    with pytest.raises(RarewoodError, match="no chain 'nope'"):
        found.named(["nope"])


@needs_shared
@pytest.mark.parametrize("native", sorted(RAW.glob("*/*.native.rr")), ids=lambda path: path.name)
def test_deposited_structures_give_the_published_contacts(native):
    (chain,) = open_chains(native.parent).chains
    sequence, *lines = native.read_text().splitlines()
    pairs = [[int(number) - 1 for number in line.split()[:2]] for line in lines]
    assert (chain.sequence, contact_set(chain)) == (
        sequence,
        {(i, j) for i, j in pairs if j - i >= 6},
    )


@needs_shared
def test_domains_models_and_microheterogeneity():
    (domain,) = open_chains(RAW / "T0866").chains
    assert (len(domain), len(domain.observed), len(domain.psipred)) == (183, 104, 183)
    assert len(read_structure(RAW / "structures" / "3JQH.cif.gz").peptides[0].sequence) == 23
    for entry, resolution in (("1A8O", 1.7), ("1LCD", None)):
        pdb, cif = (
            read_structure(RAW / "structures" / f"{entry}.{kind}.gz") for kind in ("pdb", "cif")
        )
        profile = profile_of_sequence(pdb.peptides[0].sequence)
        assert_array_equal(pdb.chain(entry, profile).cb, cif.chain(entry, profile).cb)
        assert pdb.resolution == cif.resolution == resolution
