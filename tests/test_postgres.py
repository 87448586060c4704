"""PostgreSQL, against a real server. `.ci/run` starts one, and names it in RELATUM_TEST_POSTGRES."""

import logging
import os
import secrets
import traceback

import psycopg
import pytest
import sqlalchemy
from helpers import described, facts_of

import relatum
from relatum import InputError

PASSWORD = "s3cret/word"
SCHEMA = """
CREATE SCHEMA sales;
CREATE TABLE "Staff ""A"" %s" (id int PRIMARY KEY, boss int REFERENCES "Staff ""A"" %s", badge text UNIQUE, photo bytea);
CREATE TABLE shop (country text, number int, opened timestamptz, busy boolean, size numeric, PRIMARY KEY (country, number));
CREATE TABLE sales.visit (
    land text, nr int, seller text REFERENCES "Staff ""A"" %s" (badge), note text,
    FOREIGN KEY (land, nr) REFERENCES shop
) PARTITION BY LIST (land);
CREATE TABLE sales.visit_no PARTITION OF sales.visit DEFAULT;
CREATE VIEW boss AS SELECT id FROM "Staff ""A"" %s" WHERE boss IS NULL;
CREATE TABLE log (at int);
CREATE FUNCTION noted() RETURNS int AS 'INSERT INTO log VALUES (1) RETURNING at' LANGUAGE sql;
CREATE VIEW writing AS SELECT noted();
INSERT INTO "Staff ""A"" %s" VALUES (1, NULL, 'NA', '\\x00ff'), (2, 1, E'b,"\\n', NULL);
INSERT INTO shop SELECT 'no', n, '2020-01-01 01:00+01'::timestamptz + n * interval '1 day', n > 15, n * 1.5 FROM generate_series(1, 30) n;
INSERT INTO sales.visit VALUES ('no', 1, E'b,"\\n', NULL), ('no', 2, 'NA', NULL);
"""


@pytest.fixture(scope="module")
def url():
    if not (server := os.environ.get("RELATUM_TEST_POSTGRES")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a PostgreSQL server in RELATUM_TEST_POSTGRES")
    name = f"relatum_{secrets.token_hex(4)}"
    own = sqlalchemy.make_url(server).set(username=name, password=PASSWORD, database=name).render_as_string(False)
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        admin.execute(f"CREATE DATABASE {name} OWNER {name}")
        with psycopg.connect(own) as connection:
            connection.execute(SCHEMA)
        yield own
        admin.execute(f"DROP DATABASE {name}")
        admin.execute(f"DROP ROLE {name}")


def test_keys_of_every_shape_across_schemas(url):
    data = relatum.read(url.replace("postgresql:", "postgresql+psycopg2:"))
    assert sorted(data.schema) == ['Staff "A" %s', "log", "shop", "visit"]
    assert {fact[::2] for fact in facts_of(data)} == {("2", "1"), ("no|1", "2"), ("no|2", "1")}
    assert described(data)["no|1"][2] == {"opened": ["2020-01-02 00:00:00.000"], "busy": ["false"], "size": ["1.5"]}
    assert sorted(relatum.read(url + "?table=boss&table=public.shop").schema) == ["boss", "shop"]
    assert sorted(relatum.read(url + "?schema=sales").schema) == ["visit"]
    with pytest.raises(InputError, match="has no table 'absent'"):
        relatum.read(url + "?table=absent")


def test_reading_cannot_write(url):
    with pytest.raises(InputError, match="read-only transaction"):
        relatum.read(url + "?table=writing")


def test_the_password_reaches_no_log_error_or_file(url, cli, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    model, said = tmp_path / "m", []
    for status, *arguments in (
        (0, "inspect", url, "--json", "-o", tmp_path / "schema.toml"),
        (0, "train", url, "--target", "shop.busy", "--effort", "low", "--no-time", "--folds", 2, "-o", model),
        (0, "predict", model, "--data", url, "--all"),
        (2, "inspect", url.replace("word@", "wrong@")),
        (2, "inspect", url + "_absent"),
        (2, "inspect", url.replace("word@", "word@s3cret@")),
        (2, "inspect", url.replace("postgresql", "mysql")),
        (2, "inspect", url.replace("://", ":/")),
        (2, "inspect", url + "?port=x&password=s3cret"),
        (2, "inspect", url, url),
        (2, "predict", url),
        (2, "explain", model, url),
        (2, url),
    ):
        outcome = cli(*arguments)
        assert outcome.status == status, outcome.err
        said += [outcome.out, outcome.err]
    with pytest.raises(InputError) as refusal:
        relatum.read(url.replace("word@", "wrong@"))
    said += [*traceback.format_exception(refusal.value), caplog.text]
    assert "s3cret" not in "".join(said)
    assert all(b"s3cret" not in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("url", ["postgresql://u:a@hunter2?b@h/d", "postgresql://h:5432/d?password=a@hunter2"])
def test_the_end_of_a_password_is_never_taken_for_the_host(url, monkeypatch):
    monkeypatch.setattr("sqlalchemy.create_engine", lambda *_, **__: pytest.fail("it tried to connect"))
    with pytest.raises(InputError, match="write @ as %40") as error:
        relatum.read(url)
    assert "hunter2" not in str(error.value)
