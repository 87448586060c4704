"""Reading linked tables."""

import gzip
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

import relatum

SHOP = {
    "customers": "id,name,segment,joined,spend,active\n1,Ann Lee,Retail,2020-03-14,1234.5,yes\n"
    "2,Bob,Trade,2021-12-01,7.25,no\n3,Cy,Retail,,0.5,yes\n4,Dee,Trade,2019-01-31,,no\n",
    "product": "product_id,size\n1,10\n2,10\n3,25\n",
    "bought": "customer_id,product_id,count\n1,1,2\n1,3,1\n2,3,5\n4,,1\n",
}


def content(database):
    """Spell a database out, with names in lower case."""
    names = list(zip(database.types.ids.gather(database.entity_types), database.entities.ids, strict=True))
    found = {"entities": [(*name, label) for name, label in zip(names, database.entities.labels, strict=True)]}
    for name, relation in database.named_relations():
        found[name] = [[names[code] if code >= 0 else None for code in row] for row in relation.rows.tolist()]
    for a in database.all_attributes():
        values = [a.spellings[v] if a.kind == "category" else v for v in a.values.tolist()]
        found[a.name] = a.kind, a.holders.tolist(), values
    return {name.lower().replace(" ", "_"): value for name, value in found.items()}


@pytest.fixture
def folder(tmp_path_factory):
    def folder(**texts):
        path = tmp_path_factory.mktemp("tables")
        for name, text in texts.items():
            (path / (name if "." in name else f"{name}.csv")).write_bytes(
                text.encode() if isinstance(text, str) else text
            )
        return path

    return folder


def schema_of(data, **options):
    return relatum.inspect(relatum.read(data, **options))["schema"]


def test_keys_links_and_kinds_are_inferred(folder):
    path = folder(**SHOP)
    kinds = {"name": "name", "segment": "category", "joined": "date", "spend": "number", "active": "flag"}
    assert schema_of(path) == {
        "bought": {
            "key": [],
            "links": {"customer_id": "customers", "product_id": "product"},
            "columns": {"count": "number"},
        },
        "customers": {"key": "id", "links": {}, "columns": kinds},
        "product": {"key": "product_id", "links": {}, "columns": {"size": "number"}},
    }
    found = content(relatum.read(path))
    assert found["bought"][-1] == [("customers", "4"), None]
    assert found["customers.joined"][2][0] == datetime(2020, 3, 14, tzinfo=UTC).timestamp()
    assert ("customers:1", "bought", "product:3") in relatum.read(path).graph().to_frame().rows()


def indexed(text):
    return "".join(f"{number - 1 if number else ''},{line}\n" for number, line in enumerate(text.splitlines()))


SAVED_AS = {
    "semicolons and decimal commas": lambda t: t.translate(str.maketrans(",.", ";,")).replace("1234", "1.234"),
    "tabs": lambda t: t.replace(",", "\t"),
    "padding": lambda t: t.replace(",", ", "),
    "windows": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "utf-16": lambda t: t.encode("utf-16"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "title": lambda t: "Exported on Monday\n\n" + t,
    "wide title": lambda t: "Exported,2024-01-05\n\n" + t,
    "footer": lambda t: t + "(4 rows)\n",
    "padded title": lambda t: "Shop data" + "," * t.partition("\n")[0].count(",") + "\n" + t,
    "empty rows": lambda t: t.replace("\n", "\n\n,\n"),
    "capitals": lambda t: t.partition("\n")[0].upper() + "\n" + t.partition("\n")[2],
    "spaced headings": lambda t: t.replace("_id", " ID"),
    "index": indexed,
    "float keys": lambda t: t.replace("1,1,2\n1,3,1\n2,3,5", "1,1.0,2\n1,3.0,1\n2,3.0,5"),
    "missing marks": lambda t: t.replace(",,", ",NA,"),
    "day first": lambda t: t.replace("2020-03-14", "14/03/2020").replace("2021-12-01", "1/12/21"),
    "month first": lambda t: t.replace("2020-03-14", "3/14/2020 12:00 AM").replace("2021-12-01", "12/01/2021"),
    "month names": lambda t: t.replace("2020-03-14", "14-Mar-20").replace("2021-12-01", '"December 1, 2021"'),
    "zones": lambda t: t.replace("2020-03-14", "2020-03-14T01:30:00+01:30").replace("12-01", "12-01 00:00:00Z"),
    "typed": lambda t: t.replace("Cy,Retail", "Cy,retail ").replace("0.5,yes", "$0.5,Y").replace("1234.5", '"1,234.5"'),
    "reversed": lambda t: "\n".join([t.partition("\n")[0], *t.splitlines()[:0:-1]]),
    "repeated row": lambda t: t + t.splitlines()[-1] * ("count" not in t),
}  # fmt: skip


@pytest.mark.parametrize("way", SAVED_AS)
def test_tables_as_people_save_them_read_as_the_clean_ones(folder, way):
    saved = {name: SAVED_AS[way](text) for name, text in SHOP.items()}
    assert saved != SHOP
    assert content(relatum.read(folder(**saved))) == content(relatum.read(folder(**SHOP)))


def test_every_source_gives_the_same_database(folder, tmp_path):
    path = folder(**SHOP)
    polars = {name: pl.read_csv(path / f"{name}.csv", try_parse_dates=True) for name in SHOP}
    pandas = {name: pd.read_csv(path / f"{name}.csv") for name in SHOP}
    with closing(sqlite3.connect(tmp_path / "shop?.db")) as connection:
        for name, frame in polars.items():
            frame.write_parquet(tmp_path / f"{name}.parquet")
            pandas[name].to_sql(name, connection, index=False)
    pandas["customers"] = (
        pandas["customers"].astype({"joined": "datetime64[ns]", "segment": "category"}).set_index("id")
    )
    for source in polars, pandas, tmp_path, tmp_path / "shop?.db":
        assert content(relatum.read(source)) == content(relatum.read(path))


LINKS = {
    "uwcse": {"advised_by": ["person", "person"], "ta": ["course", "person", "quarter"]},
    "imdb": {"worked_under": ["person", "person"], "person_genre": ["person", "genre"]},
    "mutagenesis188": {"atom": ["molecule"], "bond": ["atom", "atom"]},
    "mutagenesis230": {"atom": ["molecule"], "bond": ["atom", "atom"]},
    "hepatitis": {"patient_interferon": ["patient", "interferon"], "patient_lab_test": ["patient", "lab_test"]},
    "hepatitis_merged": {"patient_biopsy": ["patient", "biopsy"]},
    "webkb": {"link": ["page", "page"], "page_word": ["page", "word"]},
    "terrorist_attack": {"same_location": ["attack", "attack"]},
}


@pytest.mark.parametrize("name", LINKS)
def test_the_benchmark_tables_need_no_set_up(tables, name):
    summary = relatum.inspect(tables / name)
    assert (summary["doubts"], summary["dangling"]) == ([], 0)
    for table, schema in summary["schema"].items():
        columns = pl.read_csv(tables / name / f"{table}.csv", n_rows=0).columns
        assert schema["key"] == ("id" if "id" in columns else [])
        assert list(schema["links"]) == [column for column in columns if column.endswith("_id")]
        assert list(schema["links"].values()) == LINKS[name].get(table, list(schema["links"].values()))
        assert all(kind == "category" for column, kind in schema["columns"].items() if column.endswith("_type"))


def test_chinook_with_its_keys_and_without(shared):
    path = shared / "data/originals/chinook/chinook.sqlite"
    declared = relatum.inspect(path)
    assert sum(len(table["links"]) for table in declared["schema"].values()) == 11
    assert (declared["doubts"], declared["dangling"], declared["types"]["Track"]) == ([], 0, 3503)
    assert declared["schema"]["Invoice"]["columns"]["InvoiceDate"] == "date"
    assert declared["schema"]["Customer"]["columns"]["Email"] == "ignore"
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        frames = {name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in declared["schema"]}
    inferred = relatum.inspect(frames)
    assert [doubt.split()[0] for doubt in inferred["doubts"]] == ["Customer.SupportRepId", "Employee.ReportsTo"]
    corrected = {"Customer": {"links": {"SupportRepId": "Employee"}}, "Employee": {"links": {"ReportsTo": "Employee"}}}
    assert schema_of(frames, schema=corrected) == declared["schema"]


def test_sqlite_keys_of_every_shape(tmp_path):
    path = tmp_path / "odd.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript('''
            CREATE TABLE "a ""b""" (x, y, code UNIQUE, photo BLOB, PRIMARY KEY (x, y));
            CREATE TABLE child (k INTEGER PRIMARY KEY AUTOINCREMENT, p, q, c REFERENCES "A ""B"""(code),
                boss REFERENCES child, FOREIGN KEY (p, q) REFERENCES "a ""b""");
            CREATE TABLE more (k PRIMARY KEY REFERENCES child, score);
            CREATE VIEW seen AS SELECT * FROM child;
            INSERT INTO "a ""b""" VALUES (1, '2|3', 'u', randomblob(99)), ('1|2', 3, 'v', NULL);
            INSERT INTO child VALUES (1, '1|2', 3, 'u', NULL), (2, 9, 9, 'v', 1);
            INSERT INTO more VALUES (2, 0.5), (1, '1.5');
        ''')
    before = path.read_bytes()
    found = content(relatum.read(path))
    assert found["child.p+q"] == [[("child", "1"), ('a "b"', r"1\|2|3")]]
    assert found["child.c"][0] == [("child", "1"), ('a "b"', r"1|2\|3")]
    assert found["child.boss"] == [[("child", "2"), ("child", "1")]]
    assert found["more.score"] == ("number", [2, 3], [1.5, 0.5])
    assert relatum.inspect(path, tmp_path / "schema.toml")["dangling"] == 1
    assert content(relatum.read(path, schema=tmp_path / "schema.toml")) == found
    assert path.read_bytes() == before


def test_an_ambiguous_column_is_named_and_can_be_settled(cli, folder, tmp_path):
    path = folder(**SHOP, review="id,owner_id,written\na,1,01/02/2020\nb,3,03/04/2020\nc,3,03/04/2020\n")
    outcome = cli("inspect", path, "-o", tmp_path / "schema.toml", "--json")
    assert "review.owner_id fits the ids of 'customers', 'product'" in outcome.err
    assert "review.written is not used" in outcome.json["doubts"][1]
    assert outcome.json["schema"]["review"]["links"]["owner_id"] not in SHOP
    text = (tmp_path / "schema.toml").read_text()
    (tmp_path / "schema.toml").write_text(
        text.replace('"owner"', '"Customers"').replace('"ignore"', '"date day-first"')
    )
    assert "may hold your corrections" in cli("inspect", path, "-o", tmp_path / "schema.toml").err
    settled = cli("inspect", path, "--schema", tmp_path / "schema.toml")
    assert (settled.err, "link: owner_id -> customers" in settled.out) == ("", True)


def test_links_are_found_by_names_and_by_values(folder):
    schema = schema_of(folder(
        people="person_id,legacy_id,home,store_id\n1,77,NO,900\n2,78,SE,900\n3,79,NO,901\n",
        country="code,name\nNO,Norway\nSE,Sweden\nNA,Namibia\n",
        details="person_id,height\n1,1.8\n3,1.7\n",
        visited="id,person_id,country\n1,1,Namibia\n2,1,Sweden\n",
        test="id,person_id\nt1,2\n",
    ))  # fmt: skip
    assert schema["people"] == {
        "key": "person_id", "links": {"home": "country", "store_id": "store"}, "columns": {"legacy_id": "ignore"},
    }  # fmt: skip
    assert (schema["details"]["key"], schema["details"]["links"]) == ("person_id", {"person_id": "people"})
    assert (schema["visited"]["key"], schema["visited"]["links"]["country"]["on"]) == ([], ["name"])
    assert schema["test"]["key"] == "id"


def test_ids_survive_exactly_and_dangling_keys_are_counted(cli, folder):
    path = folder(item='id\nNA\n007\n7\n1e5\n"a, b"\nNew York\n', pair="item1_id,item2_id\nNA,007\n7,gone\n1e5,lost\n")
    assert content(relatum.read(path))["pair"] == [[("item", "NA"), ("item", "007")]]
    outcome = cli("inspect", path)
    assert "pair.csv:3: item2_id 'gone' is not in item" in outcome.err
    assert "item2_id -> item (2 dangling)" in outcome.out
    assert relatum.read(path).entities.ids.to_list() == ["007", "1e5", "7", "NA", "New York", "a, b"]


def test_a_heading_cannot_drive_the_terminal(cli, folder):
    outcome = cli("inspect", folder(t="id,when\x1b[2J\na,01/02/2020\nb,03/04/2020\n"))
    assert ("when\\x1b[2J" in outcome.err, "\x1b" in outcome.out + outcome.err) == (True, False)


def test_dropped_columns_and_tables_are_gone(folder):
    path = folder(**SHOP)
    for source in path, relatum.read(path):
        left = content(relatum.read(source, drop=["Customers.Spend", "segment", "bought"]))
        assert left.keys() - {"entities"} == {"customers.joined", "customers.active", "product.size"}
    assert "borders" not in relatum.inspect(relatum.read("example:world", drop="borders"))["by_relation"]


@pytest.mark.parametrize(
    ("table", "schema", "message"),
    [
        ("id,x\n1,a\n2,b\n\n1,c\n", None, r"t.csv:5: the key '1' is used by another row, .*t.csv:2"),
        ("id,x\n1,a\n,b\n", None, "t.csv:3: the key 'id' is empty"),
        ("id,x\n1,a\n2,b,c\n3,d\n", None, "t.csv:3: expected 2"),
        ("id,x,x\n1,a,b\n", None, "2 columns are headed 'x'"),
        ("1,2\n3,4\n", None, "t.csv:1: this table has no header"),
        ("", None, "t.csv is empty"),
        ("head,relation,tail\na,r,b\na,r,c\n", None, "For triples, name one file"),
        ("id,x\n1,a\n", {"t": {"columns": {"x": "number"}}}, "t.csv:2: 'a' in 'x' is no number"),
        ("id,x\n1,a\n", {"t": {"columns": {"x": "text"}}}, "must be one of category"),
        ("id,x\n1,a\n", {"t": {"key": "y"}}, "lacks the column 'y' of 't'"),
        ("id,x\n1,a\n", {"t": {"columns": {"y": "ignore"}}}, "lacks the column 'y'"),
        ("1,Ann,30\n2,Bob,41\n", None, "no header"),
        ("id,x\n1,a\n", {"u": {}}, "lacks the table 'u'"),
        ("id,x\n1,a\n", {"t": {"keys": "id"}}, "unknown setting 'keys'"),
        ("id,x\n1,a\n", {"t": {"links": {"id": "t"}, "key": "id"}}, "has no key"),
    ],
)
def test_bad_tables_get_the_place_and_the_cause(folder, table, schema, message):
    with pytest.raises(relatum.InputError, match=message):
        relatum.read(folder(t=table), schema=schema)


def test_missing_facts_can_be_learned_from_tables():
    model = relatum.train("example:countries", model="ComplEx", dim=32, epochs=30, quiet=True)
    answers = model.predict(head="Chile", relation="borders", include_known=True, top=4)
    assert {"Peru", "Argentina", "Bolivia"} <= set(answers["tail"])


@pytest.mark.parametrize(
    ("texts", "table", "key", "links"),
    [
        (
            {"students": "id\n1\n2\n3\n", "scores": "student_id,score\n1,0.9\n2,0.8\n3,0.7\n"},
            "scores",
            "student_id",
            ["students"],
        ),
        ({"orders": "order_id,order_number\n1,1\n2,2\n3,1\n"}, "orders", "order_id", []),
        ({"e": "id,qty\n1,1\n2,unknown\n3,2\n4,3\n"}, "e", "id", []),
        ({"customers": "id,a\n1,2\n2,3\n", "train": "customer_id,y,x\n1,0,3\n1,1,4\n"}, "train", [], ["customers"]),
        (
            {"customer": "c_custkey,c_x\n4,1\n7,2\n", "orders": "o_orderkey,o_custkey\n1,7\n2,7\n"},
            "orders",
            "o_orderkey",
            ["customer"],
        ),
        ({"auth_user": "id\n1\n2\n", "blog_post": "id,user_id\n1,2\n2,2\n"}, "blog_post", "id", ["auth_user"]),
        ({"shop": ",age\n101,30\n205,41\n", "sale": "id,shop_id\n1,101\n2,205\n"}, "shop", "id", []),
        ({"people": "id,age\n1,5\n2,6\n3,9\n", "labels": "id,y\n1,0\n2,1\n3,0\n"}, "labels", "id", ["people"]),
        ({"people": "id\naa\nbb\n", "paper": "id,author,judge\np1,aa,bb\np2,aa,bb\n"}, "paper", "id", ["people"] * 2),
    ],
)
def test_common_ways_of_naming(folder, texts, table, key, links):
    found = schema_of(folder(**texts))[table]
    assert (found["key"], list(found["links"].values())) == (key, links)


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("sales", ["1.200", "12.500", "950"], [1200, 12500, 950]),
        ("sales", ["R$ 1 234,5", "(7)", "#DIV/0!", "3-"], [1234.5, -7, -3]),
        ("born", ["14/03/55", "Sat, 14 Mar 2020 00:00:00 GMT", "14MAR2020"], [-467164800, 1584144000, 1584144000]),
        ("date", ["20200314", "20200315"], [1584144000, 1584230400]),
        ("order date", ["43904", "43905"], [1584144000, 1584230400]),
        ("timestamp", ["1584144000", "964982703"], [1584144000, 964982703]),
    ],
)
def test_values_in_other_spellings(folder, heading, cells, expected):
    text = f"id;{heading}\n" + "".join(f"{number};{cell}\n" for number, cell in enumerate(cells))
    assert relatum.read(folder(t=text)).attributes[0].values.tolist() == expected


def test_a_type_without_a_table_has_each_number_once(folder):
    path = folder(clicks="user_id,item_id\n7,a\n8,b\nNULL,a\n", buys="user_id,item_id\n7.0,a\nNA,b\n8.0,a\n")
    assert relatum.inspect(path)["types"] == {"item": 2, "user": 2}
