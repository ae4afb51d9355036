"""Data files as people save them: each is read exactly, or refused with its line and column."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from qpsvm.datasets import MAX_FEATURE_INDEX, load, read
from qpsvm.errors import InputError, TooLargeError

X = [[5.1, -3.5], [4.9, 3.0], [0.25, 1200.5]]
Y = ["rosé", "white wine", "rosé"]
HEADER, ROWS = "a,b,kind\n", "5.1,-3.5,rosé\n4.9,3,white wine\n0.25,1200.5,rosé\n"
CSV = HEADER + ROWS
LIBSVM = "+1 1:5.1 2:-3.5\n-1 1:4.9 2:3\n+1 1:0.25 2:1200.5\n"


@pytest.fixture
def reads(tmp_path):
    def reads(content, *arguments, name="data.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, *arguments, **options)

    return reads


SAVED = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "tabs and decimal commas": CSV.replace(",", "\t").replace(".", ","),
    "aligned": CSV.replace(",", "   ").replace("white wine", '"white wine"'),
    "byte-order mark": "\ufeff" + CSV,
    "Windows": CSV.replace("\n", "\r\n"),
    "old Mac": CSV.replace("\n", "\r"),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,,\n  \n"),
    "comments": "# by weight, in grams,,\n#1,2,3\n" + CSV.replace("\n4.9", "\n# checked\n4.9"),
    "titles": 'The 12" bottles\nSaved 12:30\nYear,2024\n\n' + CSV,
    "Excel's hint": "sep=;\n" + CSV.replace(",", ";"),
    "no header": ROWS,
    "title and no header": "Wines\n" + ROWS,
    "padded": CSV.replace(",", " ,  ").replace("\n", " \n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "no last newline": CSV.rstrip(),
    "typeset minus": CSV.replace("-", "−"),
    "decomposed accent": CSV.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_to_save_a_table_gives_the_same_data(reads, content):
    found = reads(content)
    assert (found.X.tolist(), found.y.tolist()) == (X, Y)
    assert found.feature_names == (("a", "b") if "kind" in content else None)


@pytest.mark.parametrize("seed", range(20))
def test_any_float_is_read_to_the_last_bit(reads, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(8, rng.integers(2, 6))) * 10.0 ** rng.integers(-25, 12)
    separator, mark = [",.", ";,", "\t.", "\t,", " .", "|."][seed % 6]
    write = np.format_float_positional if seed % 4 else np.format_float_scientific
    text = "\n".join(separator.join(write(v).replace(".", mark) for v in row) for row in values)
    found = reads(text.replace("-", "−") if seed % 5 == 0 else text)
    np.testing.assert_array_equal(np.column_stack([*found]), values)


REFUSED = [
    (CSV.replace("4.9", ""), "line 3, column 'a' is empty"),
    (CSV.replace("white wine", " "), "line 3, column 'kind' is empty"),
    (CSV.replace(",white wine", ""), "line 3, column 'kind' is empty"),
    (CSV.replace("white wine", "?"), r"line 3, column 'kind': '\?' is a missing value"),
    (CSV.replace("white wine", "x,y"), "line 3 has more cells"),
    (CSV.replace("4.9", "#N/A"), "line 3, column 'a': '#N/A'"),
    (CSV.replace("4.9", "inf"), "line 3, column 'a': 'inf'"),
    (CSV.replace("4.9", "1e999"), "line 3, column 'a'"),
    (CSV.replace("1200.5", '"1,200.5"'), "line 4, column 'b': '1,200.5'"),
    ("# note\n\nTitle\n" + CSV.replace("\n0.25", "\n\n# note\nx"), "line 9, column 'a': 'x'"),
    (ROWS.replace("5.1", "n/a"), "line 1, column 1: 'n/a'"),
    ("ca. 5\t2\t1\n3\t4\t0\n5\t6\t1\n", "line 1, column 1: 'ca. 5'"),
    (CSV.replace("white wine", "Rosé"), "line 3, .* has 'Rosé', but line 2, .* has 'rosé'"),
    ("a,y\n1,1\n2,0\n3,l\n", "line 4, column 'y': 'l'"),
    ("a,y\n1,True\n2,TRUE\n3,False\n", "'TRUE', but line 2"),
    ("a;y\n1.200;1\n2.300;0\n", "line 2, column 'a': '1.200' .* decimal mark ','"),
    (CSV.replace("white", '"white'), "a quote opens on line 3"),
    (CSV + CSV, "line 5, column 'a': 'a'"),
    ("a,a,y\n1,2,0\n", "columns 1 and 2 are both 'a'"),
    (",a,y\n0.5,2,0\n1,3,1\n", "column 1 has no name"),
    ("400,410,kind\n" + ROWS, "line 1 may be column names or data"),
    ("0,1,2,3\n5,6,7,1\n", "line 1 may be column names or data"),
    ("NA,NA,rosé\n" + ROWS, "line 1 may be column names or data"),
    ("1\n2\n", "1 column to use"),
    (HEADER, "a header but no data"),
    ("Dear reader\nthis is prose\n", "no numbers"),
    ("\n# only this\n", "no data"),
    (CSV.encode("utf-16"), "not utf-8 text"),
    (CSV.replace("4.9", "4\0.9"), "line 3 has a NUL"),
    (LIBSVM.replace("4.9", "x"), "line 2: 'x' is not a number"),
    ("# note\n\n" + LIBSVM.replace("4.9", "nan"), "line 4, feature 1: nan"),
    (LIBSVM.replace("-1 ", "nan "), "line 2: the label is nan"),
    (LIBSVM.replace("-1 ", "no "), "line 2: 'no' is not a number"),
    (LIBSVM.replace("2:3\n", "1:3\n"), "line 2: .*rising indices"),
    (LIBSVM.replace("2:3\n", "2:\n"), "line 2: "),
    (LIBSVM.replace("2:3\n", "2\n"), "line 2: "),
    (LIBSVM.replace(".", ","), "line 1: '5,1' is not a number"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_a_fault_is_named_with_its_place(reads, content, message):
    with pytest.raises(InputError, match=f"data.txt: .*{message}"):
        reads(content)


def test_options_settle_what_the_file_leaves_open(reads):
    assert reads("400,410,kind\n" + ROWS, header=True).feature_names == ("400", "410")
    assert reads("0,1,2,3\n5,6,7,1\n", header=False).y.tolist() == [3, 1]
    assert reads("a;y\n1.200;1\n2.300;0\n", decimal=".").X.tolist() == [[1.2], [2.3]]
    assert reads(CSV.encode("cp1252"), encoding="cp1252").y.tolist() == Y
    assert reads(",a,y\n0,2,0\n1,3,1\n", ignore=[1]).X.tolist() == [[2], [3]]


@pytest.mark.parametrize(
    ("target", "y"), [(None, [2, 5]), ("A", [1, 4]), (3, [3, 6]), ("-1", [3, 6])]
)
def test_the_target_goes_by_name_or_number(reads, target, y):
    assert reads("a,Label,c\n1,2,3\n4,5,6\n", target).y.tolist() == y


def test_it_says_what_it_read_and_skipped(reads):
    assert str(reads("Wines\nid;a;y\nx;1,5;no\n# z;1;no\ny;2;yes\n", ignore="id")) == (
        "data.txt: 2 rows, 1 feature; target column 'y'; 2 classes: no (1), yes (1); "
        "skipped 1 title line; skipped 1 comment among the rows; decimal comma; "
        "left out column 'id'"
    )


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("KIND,extra,b,a\nROSÉ,x,2,1\n", ["rosé"]),
        ("b,a\n2,1\n", None),
        ("a,b,kind\n1,2,\n", None),
        ("a,b,kind\n1,2,?\n", None),
        ("1,2\n", None),
        ("1,2,rosé\n", ["rosé"]),
    ],
)
def test_a_test_table_follows_the_training_table(reads, content, y):
    found = reads(content, like=reads(CSV).schema)
    assert (found.X.tolist(), found.y if y is None else found.y.tolist()) == ([[1, 2]], y)


def test_a_test_table_that_does_not_fit_is_refused(reads):
    with pytest.raises(InputError, match="no column 'b'"):
        reads("a,c,kind\n1,2,rosé\n", like=reads(CSV).schema)
    with pytest.raises(InputError, match="4 columns and no names"):
        reads("1,2,3,4\n", like=reads(CSV).schema)
    with pytest.raises(InputError, match="line 1 may be column names"):
        reads("410,400\n1,2\n", like=reads("400,410,kind\n" + ROWS, header=True).schema)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a", "\ufeff# made by hand\n\n" + LIBSVM.replace("\n", " # note\r\n")),
        ("a.csv", LIBSVM.replace(" ", "\t")),
        ("a.gz", gzip.compress(LIBSVM.encode(), mtime=0)),
        ("a.bz2", bz2.compress(LIBSVM.encode())),
        ("a.xz", lzma.compress(LIBSVM.encode())),
    ],
    ids=["comments", "tabs", "gz", "bz2", "xz"],
)
def test_every_way_to_save_libsvm_gives_the_same_data(reads, name, content):
    found = reads(content, name=name)
    assert (found.X.toarray().tolist(), found.y.tolist()) == (X, [1, -1, 1])


@pytest.mark.parametrize("zero_based", [False, True])
def test_it_reads_what_scikit_learn_writes(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    counts, y = rng.poisson(0.4, (60, 5)), rng.integers(3, size=60)
    dump_svmlight_file(counts, y, str(tmp_path / "a"), zero_based=zero_based, comment="note")
    found = read(tmp_path / "a")
    assert (found.X.toarray().tolist(), found.y.tolist()) == (counts.tolist(), y.tolist())


def test_the_training_file_fixes_the_index_base_and_width(reads):
    from_zero, from_one = reads("1 0:1 2:1\n").schema, reads("1 1:1 3:1\n").schema
    assert reads("1 1:7\n", like=from_zero).X.toarray().tolist() == [[0, 7, 0]]
    assert reads("1 1:7\n", like=from_one).X.toarray().tolist() == [[7, 0, 0]]
    with pytest.raises(InputError, match="line 2 has the index 0"):
        reads("1 1:7\n1 0:7\n", like=from_one)


def test_a_libsvm_test_file_needs_no_labels(reads):
    found = reads("2:7\n  # note\n\n1:3\n", like=reads(LIBSVM).schema)
    assert (found.X.toarray().tolist(), found.y) == ([[0, 7], [0, 0], [3, 0]], None)
    assert "1 blank line" in str(found)


def test_the_feature_index_has_a_limit(reads):
    assert reads(f"1 {MAX_FEATURE_INDEX}:1\n").X.shape == (1, MAX_FEATURE_INDEX)
    for index in (MAX_FEATURE_INDEX + 1, 2**31, 10**30):
        with pytest.raises(TooLargeError, match="line 2 has a feature index above"):
            reads(f"1 1:1\n0 {index}:1\n1 1:1\n")


def test_a_missing_or_cut_file_is_bad_input(reads, tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="a.gz: .*ended"):
        reads(gzip.compress(LIBSVM.encode())[:-9], name="a.gz")


@pytest.mark.parametrize(
    ("name", "separator", "skip"),
    [
        ("dane.csv", ",", 9),
        ("house_sizes_prices_svm.csv", ",", 1),
        ("iris_es.csv", ";", 1),
        ("testSetRBF.txt", "\t", 0),
    ],
)
def test_course_files_load_whole(data, name, separator, skip):
    path = data / "as-saved" / name
    cells = np.loadtxt(path, str, delimiter=separator, skiprows=skip, encoding="utf-8")
    found = read(path)
    np.testing.assert_array_equal(found.X, cells[:, :-1].astype(float))
    labels = cells[:, -1] if found.y.dtype.kind == "U" else cells[:, -1].astype(float)
    np.testing.assert_array_equal(found.y, labels)


def test_a9a_test_split_gets_the_column_that_it_lacks(data):
    found = read(data / "a9a.t", like=read(data / "a9a").schema)
    expected, _ = load_svmlight_file(data / "a9a.t", n_features=123)
    assert sp.issparse(found.X) and (expected != found.X).nnz == 0


def test_bundled_data_have_names():
    iris = load("iris")
    assert (iris.X[0].tolist(), iris.y[0]) == ([5.1, 3.5, 1.4, 0.2], "setosa")
    assert iris.feature_names[0] == "sepal length (cm)"


@pytest.mark.parametrize(("header", "y"), [("Y,x1,x2", [1, 4]), ("y,x,kind", [3, 6])])
def test_y_is_the_target_unless_it_is_a_coordinate(tmp_path, header, y):
    (path := tmp_path / "table.csv").write_text(f"{header}\n1,2,3\n4,5,6\n")
    assert read(path).y.tolist() == y
