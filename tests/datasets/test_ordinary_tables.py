"""Tables as R, pandas, NumPy, Kaggle, UCI, Excel and Weka give them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from sklearn.datasets import dump_svmlight_file

from qpsvm.datasets import read
from qpsvm.errors import InputError, TooLargeError

rng = np.random.default_rng(0)
N = 60
X = rng.standard_t(2, (N, 2)).round(3)
Y = rng.integers(2, size=N)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sold": Y})
COUNT, IDS = np.arange(1, N + 1), rng.choice(10**7, N, replace=False)
NAMES = [f"Smith, {k}th" for k in IDS]
SITES = rng.choice(["east", "north", "south"], N)
ONE_HOT = pd.get_dummies(SITES).to_numpy(float)


@pytest.fixture
def reads(tmp_path):
    def reads(content, **options):
        (tmp_path / "data").write_text(content, "utf-8")
        return read(tmp_path / "data", **options)

    return reads


def led_by(name, values, **options):
    return pd.DataFrame({name: values}).join(TABLE).to_csv(index=False, **options)


def r_style(names, separator, corner):
    rows = [f'"{n}",{a},{b},{y}' for n, (a, b), y in zip(names, X, Y, strict=True)]
    return "\n".join([corner + '"a","b","sold"', *rows]).replace(",", separator)


WITH_IDS = {
    "write.csv": r_style(COUNT, ",", '"",'),
    "write.csv2": r_style(COUNT, ";", '"";').replace(".", ","),
    "write.table": r_style(COUNT, " ", ""),
    "write.table of a subset": r_style(IDS, "\t", ""),
    "write.table with names": r_style([f"car-{k}" for k in IDS], " ", ""),
    "read.csv and write again": led_by("X", COUNT),
    "pandas": TABLE.set_index(IDS).to_csv(),
    "pandas without names": pd.DataFrame(np.c_[X, Y]).to_csv(),
    "pandas with one name": pd.DataFrame(X).assign(sold=Y).to_csv(),
    "pandas twice": led_by("Unnamed: 0", COUNT % 7),
    "Id": led_by("Id", IDS),
    "PassengerId": led_by("PassengerId", COUNT),
    "text ids": led_by("Loan_ID", [f"LP{k}" for k in IDS]),
    "id last": TABLE.assign(customer_id=IDS).to_csv(index=False),
    "Serial No.": led_by("Serial No.", COUNT),
    "#": led_by("#", COUNT),
    "names": led_by("who", NAMES),
    "no header": led_by("", COUNT, header=False),
    "no header, names": led_by("", NAMES, header=False),
    "title": "Sales by row\n\n" + led_by("id", IDS, sep=";", decimal=","),
    "empty column": TABLE.assign(c=np.nan)[["a", "c", "b", "sold"]].to_csv(index=False),
}


@pytest.mark.parametrize("content", WITH_IDS.values(), ids=WITH_IDS)
def test_row_names_and_ids_are_left_out_of_both_files(reads, content):
    train = reads(content)
    for found in (train, reads(content, like=train.schema)):
        assert (found.X.tolist(), found.y.tolist()) == (X.tolist(), Y.tolist())
        assert "left out column" in str(found)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (led_by("unit", COUNT), "unit"),
        (led_by("unit", rng.permutation(COUNT)), "unit"),
        (led_by("unit", COUNT + 1000), "unit"),
        (led_by("store_id", COUNT % 5), "store_id"),
        (led_by("code", IDS), "code"),
        (led_by("customerid", IDS), "customerid"),
        (led_by("", IDS, header=False), "1"),
        (led_by("", COUNT % 5), "1"),
        (led_by("ticket", [f"T{k % 40}" for k in COUNT]), "ticket"),
    ],
    ids=range(9),
)
def test_a_doubtful_column_names_both_ways_out(reads, content, column):
    with pytest.raises(InputError, match=f"--ignore {column}, .* --keep {column}$"):
        reads(content)
    assert reads(content, ignore=column).X.tolist() == X.tolist()
    kept = reads(content, keep=column, target=-1).X
    assert kept.shape[1] > 2 and kept[:, -2:].tolist() == X.tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [("acid", IDS), ("price", np.sort(IDS)), ("year", COUNT + 1950), ("NO", X[:, 0] + 0.5)],
)
def test_a_measurement_is_no_id(reads, name, values):
    assert reads(led_by(name, values)).X[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("first", [COUNT % 3, SITES], ids=["numbers", "text"])
@pytest.mark.parametrize("last", [Y, X[:, 0], COUNT * 0], ids=["binary", "real", "constant"])
def test_a_target_at_either_end_must_be_chosen(reads, first, last):
    content = pd.DataFrame({"f": first, "b": X[:, 1], "l": last}).to_csv(index=False, header=False)
    with pytest.raises(InputError, match="--target 1 or --target 3"):
        reads(content)
    assert reads(content, target=1).y.tolist() == first.tolist()


def test_the_class_may_follow_an_id(reads):
    content = pd.DataFrame({"s": SITES}).join(TABLE[["a", "b"]]).to_csv(header=False)
    with pytest.raises(InputError, match="--target 2 or --target 4"):
        reads(content)
    assert reads(content, target=2).X.tolist() == X.tolist()


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_numpy_writes_its_header_as_a_comment(reads, tmp_path, delimiter):
    header = delimiter.join(["label", "a", "b"])
    np.savetxt(tmp_path / "a", np.c_[Y, X], delimiter=delimiter, header=f"Sales\n{header}")
    found = read(tmp_path / "a")
    assert (found.X.tolist(), found.y.tolist()) == (X.tolist(), Y.tolist())
    assert reads("# made today\n1 2\n", like=found.schema).X.tolist() == [[1, 2]]


def test_a_hash_is_a_comment_only_where_no_row_can_be_meant(reads):
    assert reads("#a,1,2\n#a,1,3\nb,2,2\n", target=1).y.tolist() == ["#a", "#a", "b"]
    assert reads("c,a\n#f00,1\n#0f0,2\n", target=1).y.tolist() == ["#f00", "#0f0"]
    assert "comment on line 1" in str(reads("#9,9,0\n1,2,0\n3,4,1\n"))
    quoted = 'a,note,y\n1,"hi\n# there",0\n# so, it, goes,"on\n2,b,1\n?,c,0\n'
    assert reads(quoted, ignore="note", missing="drop").X.tolist() == [[1], [2]]
    with pytest.raises(InputError, match="line 6, column 'a'"):
        reads(quoted, ignore="note")


def test_stray_quotes_do_not_swallow_rows(reads):
    with pytest.raises(InputError, match="quote on line 2 is closed only on line 4"):
        reads('name,a,y\n"Al,1,0\nBo,2,1\nCy",3,0\nDi,4,1\n')


def test_a_name_may_take_two_lines(reads):
    assert reads('"a\n(cm)",y\n1.5,0\n2.5,1\n').feature_names == ("a\n(cm)",)


def test_text_becomes_a_feature_for_each_category(reads):
    train = reads(led_by("site", SITES))
    assert train.X.tolist() == np.c_[ONE_HOT, X].tolist()
    assert train.feature_names == ("site=east", "site=north", "site=south", "a", "b")
    test = reads("b,a,site\n1,2, SOUTH \n3,4,west\n", like=train.schema)
    assert test.X.tolist() == [[0, 0, 1, 2, 1], [0, 0, 0, 4, 3]] and "'west'" in str(test)


def test_categories_may_differ_in_case_alone(reads):
    content = "gene,y\nAA,0\nAa,1\naa,1\nAA,0\n"
    with pytest.raises(InputError, match="line 3, .* 'Aa', and another row 'AA'.*--keep gene"):
        reads(content)
    train = reads(content, keep="gene")
    assert reads("gene\nAa\naA\n", like=train.schema).X.tolist() == [[0, 1, 0], [0, 0, 0]]


def test_any_blank_in_a_category_is_a_space(reads):
    assert reads("s,y\nan end,0\nan\xa0end,1\nn,1\n").X.tolist() == [[1, 0], [1, 0], [0, 1]]


def test_a_word_for_most_values_does_not_make_the_numbers_categories(reads):
    with pytest.raises(InputError, match="'never' is not a finite number"):
        reads(led_by("days", np.where(COUNT % 3, "never", COUNT.astype(str))))


def test_a_row_of_totals_is_no_sample(reads):
    with pytest.raises(InputError, match="line 62, .* totals"):
        reads(led_by("who", NAMES) + "Total,1,2,30\n")


def test_grades_mix_numbers_and_words(reads):
    train = reads(led_by("seats", np.array(["2", "4", "more"])[COUNT % 3]))
    assert reads("seats,a,b\n4,0,0\n", like=train.schema).X.tolist() == [[0, 1, 0, 0, 0]]


@pytest.mark.parametrize("form", ["${:,}", "{}%", "{} kg", "{:,}.5"])
def test_dressed_numbers_are_not_taken_for_categories(reads, form):
    with pytest.raises(InputError, match="line 2, column 'price': .* not a finite number"):
        reads(led_by("price", [form.format(k) for k in IDS]))


@pytest.mark.parametrize("header", [True, False])
def test_a_table_may_have_only_words(reads, header):
    words = pd.DataFrame({"site": SITES, "sold": np.array(["no", "yes"])[Y]})
    train = reads(words.to_csv(index=False, header=header), target=2)
    assert (train.X.tolist(), train.y.tolist()) == (ONE_HOT.tolist(), words.sold.tolist())
    assert reads("north,yes\n", like=train.schema).X.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("mark", ["", "?", "NA", "NaN", "#N/A", "-", "."])
def test_missing_numbers_are_refused_dropped_or_filled(reads, mark):
    holed = TABLE.assign(a=TABLE.a.mask(COUNT % 7 == 1))
    content = holed.to_csv(index=False, na_rep=mark)
    with pytest.raises(InputError, match="line 2, column 'a'.*--missing drop.*--missing median"):
        reads(content)
    dropped, filled = (reads(content, missing=rule) for rule in ("drop", "median"))
    assert np.column_stack([*dropped]).tolist() == holed.dropna().to_numpy().tolist()
    assert np.column_stack([*filled]).tolist() == holed.fillna(holed.median()).to_numpy().tolist()
    assert "dropped 9 rows" in str(dropped) and "filled 9 missing numbers" in str(filled)
    test = reads(f"a,b\n{mark},1\n2,{mark}\n", like=filled.schema)
    assert test.X.tolist() == [[holed.a.median(), 1], [2, holed.b.median()]]


def test_a_missing_text_has_no_category_and_a_missing_target_is_never_made_up(reads):
    found = reads("site,y\nn,0\n?,1\ns,1\ns,?\nn,0\n", missing="median")
    assert (found.X.tolist(), found.y.tolist()) == ([[1, 0], [0, 0], [0, 1], [1, 0]], [0, 1, 1, 0])
    assert len(reads("site,y\nn,0\ns,?\n", like=found.schema).X) == 2


def test_too_many_categories_are_refused_before_they_are_allocated(reads):
    with pytest.raises(TooLargeError, match="Leave out column 'w'"):
        reads("w,y\n" + "".join(f"w{k},{k % 2}\n" for k in range(20_000)), keep="w")


def test_a_workbook_is_read_like_its_csv(tmp_path):
    book, path = Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("sales")
    for row in [[], [None, "Sales, by site"], [], [None, "Id", "site", "a", "b", "sold"]]:
        sheet.append(row)
    for row in zip(IDS.tolist(), SITES.tolist(), *X.T.tolist(), Y.tolist(), strict=True):
        sheet.append([None, *row])
    book.save(path)
    found = read(path)
    assert (found.X.tolist(), found.y.tolist()) == (np.c_[ONE_HOT, X].tolist(), Y.tolist())

    sheet["D7"] = "#DIV/0!"
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="--sheet: 'sales', 'sales Copy'"):
        read(path)
    with pytest.raises(InputError, match="row 7, column 'a'.*--missing"):
        read(path, sheet="sales")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="no workbook"):
        read(path)


ARFF = """% Apples, pears
@RELATION fruit
@attribute 'size, cm'\tinteger
@attribute\tgrade {1, 2}
@attribute class {'red one', rosé}

@data
1.5, 2, 'red one'
% checked
?,1,rosé
{0 4, 2 rosé}
"""


def test_arff_has_quotes_gaps_nominal_digits_and_sparse_rows(reads, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(ARFF.encode()))
    found = read(tmp_path / "a.gz", missing="median")
    assert found.X.tolist() == [[1.5, 0, 1], [2.75, 1, 0], [4, 1, 0]]
    assert found.y.tolist() == ["red one", "rosé", "rosé"]
    with pytest.raises(InputError, match="data row 2, column 'size, cm'.*--missing"):
        reads(ARFF)
    with pytest.raises(InputError, match="value 3 not found"):
        reads(ARFF.replace("?,1", "1,3"))


def kernel_file(K, serials):
    rows = (
        " ".join(f"{j}:{v}" for j, v in enumerate([s, *k])) for s, k in zip(serials, K, strict=True)
    )
    return "".join(f"{k % 2} {row}\n" for k, row in enumerate(rows))


@pytest.mark.parametrize("rows", [COUNT - 1, rng.permutation(N), np.arange(5, 20)], ids=range(3))
def test_a_precomputed_kernel_goes_by_serial_numbers(reads, rows):
    K = X @ X.T
    train = reads(kernel_file(K[rows], rows + 1))
    assert train.X.tolist() == K[np.ix_(rows, rows)].tolist()
    assert reads(kernel_file(K[:2], [0, 0]), like=train.schema).X.tolist() == K[:2, rows].tolist()
    with pytest.raises(InputError, match="needs values up to index"):
        reads(kernel_file(K[:2, :9], [0, 0]), like=train.schema)


def test_features_that_look_like_a_kernel_have_a_way_out(reads, tmp_path):
    dump_svmlight_file(np.c_[1:4, rng.random((3, 3))], [0, 1, 0], str(tmp_path / "a"))
    with pytest.raises(InputError, match="precomputed.*--zero-based"):
        read(tmp_path / "a")
    assert read(tmp_path / "a", zero_based=True).X.shape == (3, 4)


def test_a_multi_label_file_is_refused_by_that_name(tmp_path):
    labels = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 1]])
    dump_svmlight_file(X[:3], labels, str(tmp_path / "a"), multilabel=True)
    with pytest.raises(InputError, match="line 3 .* multi-label"):
        read(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "shape"), [("Advertising.csv", (200, 3)), ("glass.data", (214, 9))]
)
def test_public_files_lose_their_row_numbers(data, name, shape):
    assert read(data / "as-saved" / name).X.shape == shape


@pytest.mark.parametrize(
    "name", ["index", "level_0", "X", "...1", "SUBJID", "empid", "ID1", "No.", "participant"]
)
def test_the_ids_of_a_shuffled_subset_are_not_trained_on(reads, name):
    with pytest.raises(InputError, match="may hold ids.*--ignore.*--keep"):
        reads(led_by(name, IDS // 2000))


@pytest.mark.parametrize(
    "values", [COUNT[::-1] + 1000, np.random.default_rng(1).choice(3 * N, N, replace=False)]
)
def test_close_numbers_that_never_repeat_may_be_ids_under_any_name(reads, values):
    with pytest.raises(InputError, match="--ignore unit, .* --keep unit"):
        reads(led_by("unit", values))


@pytest.mark.parametrize(
    ("name", "values"),
    [("patient", COUNT // 4), ("index", COUNT % 30), ("PatientID", [f"P{k % 31}" for k in COUNT])],
)
def test_an_id_with_several_rows_is_not_trained_on(reads, name, values):
    with pytest.raises(InputError, match="though they repeat"):
        reads(led_by(name, values))


def test_counts_doses_and_coordinates_stay_features(reads):
    for seed in range(20):
        counts = np.random.default_rng(seed).integers(10 * 2**seed, size=N)
        assert reads(led_by("visits", counts)).X[:, 0].tolist() == counts.tolist()
    assert reads(led_by("dose", 3 * COUNT)).X[:, 0].tolist() == (3 * COUNT).tolist()
    assert reads(led_by("X", COUNT).replace(",a,", ",Y,")).X[:, 0].tolist() == COUNT.tolist()


def test_row_numbers_in_the_last_column_are_not_the_target(reads):
    assert reads(TABLE.assign(row=COUNT).to_csv(index=False)).y.tolist() == Y.tolist()


@pytest.mark.parametrize(("name", "values"), [("No", COUNT), ("who", NAMES)])
def test_an_id_is_not_the_only_feature(reads, name, values):
    with pytest.raises(InputError, match=f"'{name}' is left out .* --keep"):
        reads(pd.DataFrame({name: values, "sold": Y}).to_csv(index=False))


@pytest.mark.parametrize("form", ["{} grams", "{} sq ft", "{:,} km", "Rs. {}", "₹{:,}", "${}K"])
def test_amounts_with_units_are_not_left_out_as_row_names(reads, form):
    with pytest.raises(InputError, match="line 2, column 'size': .* not a finite number"):
        reads(led_by("size", [form.format(k) for k in IDS]))


@pytest.mark.parametrize("names", ["2019,2020,2021", "400,410,420", "2019,2020,sold"])
def test_years_that_name_columns_are_no_sample(reads, names):
    content = led_by("who", NAMES).replace("a,b,sold", names)
    with pytest.raises(InputError, match="--header or --no-header"):
        reads(content)
    assert reads(content, header=True).X.tolist() == X.tolist()


def test_a_row_of_averages_is_no_sample(reads):
    with pytest.raises(InputError, match="line 62, .* 'Average'"):
        reads(led_by("who", NAMES) + "Average,1,2,1\n")


@pytest.mark.parametrize("row", ["1  2.5", "1 2.5 "])
def test_a_gap_between_blanks_does_not_shift_the_cells(reads, row):
    content = f"label a b\n0 1.5 7\n{row}\n1 0.5 9\n"
    with pytest.raises(InputError, match="line 3 has 2 cells of 3"):
        reads(content, missing="median")
    assert reads(content.replace(row, '1 2.5 ""'), missing="median").X[1].tolist() == [2.5, 8]
