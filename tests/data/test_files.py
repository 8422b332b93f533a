import gzip

import pytest

from xfer_rec import Dataset, InputError

CLEAN = "user_id,item_id,rating\n007,0000031887,4.5\nNA,b,1\nnull,b,2\n"


def read(tmp_path, content, **settings):
    path = tmp_path / "saves.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Dataset(path, **settings)


def test_ids_are_read_as_written(tmp_path):
    users = ["007", "1e3", "7", "NA", "null"]
    data = read(tmp_path, "user_id,item_id\n" + "".join(f"{user},0000031887\n" for user in users))
    assert data.interactions["user_id"].tolist() == users
    assert set(data.interactions["item_id"]) == {"0000031887"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.rstrip(),
        CLEAN + CLEAN,
        CLEAN.replace(",b", ', "b"').replace(",item_id", ', "item_id"'),
        CLEAN.replace("\n", ",Mug\n").replace("item_id,rating,Mug", "product_id,rating,item"),
        "\ufeff" + CLEAN,
        "Export of ratings, March\n\n" + CLEAN,
        CLEAN.replace("user_id,item_id,rating", "User ID,ItemId,RATING"),
        CLEAN.replace("007", '"007"'),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, content):
    assert (
        read(tmp_path, content).interactions.iloc[:, :3].equals(read(tmp_path, CLEAN).interactions)
    )


@pytest.mark.parametrize("value", ["", "NaN", "inf", "four"])
def test_a_bad_rating_is_refused_with_its_file_line_and_column(tmp_path, value):
    content = f'Title\nuser_id,item_id,rating\n"two\nlines",a,1\n\nbob,b,{value}\n'
    with pytest.raises(InputError, match=r"saves\.csv, line 6, column rating"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user_id,item_id\n", "no rows"),
        ("1,2\n3,4\n", "needs a header row"),
        ("user_id,item_id\na,b\nc,d,e\n", "line 3: 3 cells"),
        ('user_id,item_id\na,"b\nc,d\n', "line 2: a quote is not closed"),
        ('user_id\titem_id\na\t"b" c\nd\t"e\nf"\n', "line 3: a quoted cell runs on"),
        ("user_id,item_id\na,b\nc\n", "line 3, column item_id"),
        ("user_id,item_id,user_id\na,b,c\n", "two columns named user_id"),
        ("user_id,item_id\nzoé,b\n".encode("latin-1"), "not utf-8"),
    ],
)
def test_broken_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_another_encoding(tmp_path):
    data = read(tmp_path, "user_id,item_id\nzoé,b\n".encode("latin-1"), encoding="latin-1")
    assert data.interactions["user_id"].tolist() == ["zoé"]


def test_globs_lists_and_compression(tmp_path):
    (tmp_path / "1.csv").write_text("user_id,item_id\na,x\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"item_id,user_id\ny,b\n"))
    for source in (tmp_path / "*.csv*", [tmp_path / "1.csv", str(tmp_path / "2.csv.gz")]):
        assert Dataset(source).interactions.to_numpy().tolist() == [["a", "x", 1], ["b", "y", 1]]
    with pytest.raises(InputError, match="there is no file"):
        Dataset(tmp_path / "*.tsv")


def test_separate_date_and_time_columns_order_the_ratings(tmp_path):
    content = "user,item,rating,date,time\na,x,5,2024-03-01,18:00\na,x,1,2024-03-01,9:00\n"
    assert read(tmp_path, content).interactions["rating"].tolist() == [5]
