"""The `features` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import relatum
from relatum.cli import display
from relatum.cli.options import (
    Also,
    Columns,
    Data,
    Delimiter,
    Drop,
    Encoding,
    Force,
    Header,
    Json,
    Quiet,
    Schema,
    Threads,
    read,
)  # fmt: skip
from relatum.runtime.errors import InputError, check_range


def _setting(text: str, default: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, show_default=default, rich_help_panel="Settings", **more)


def features(
    data: Data,
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="The folder to write.")] = None,
    target: Annotated[
        str | None, Option(metavar="T.COL", help="A label column: withheld, and used to report label entropies.")
    ] = None,
    drop: Drop = None,
    also: Also = None,
    types: Annotated[
        list[str] | None, Option("--type", help="Cluster only this type, and its pairs. May be repeated.")
    ] = None,
    embedding: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Cluster the vectors of a trained model.")
    ] = None,
    using: Annotated[
        Path | None, Option(metavar="DIR", help="Give new entities the clusters of an earlier run, with no refit.")
    ] = None,
    top: Annotated[int, Option(help="How many features to print.")] = 20,
    everything: Annotated[bool, Option("--all", help="Print every feature.")] = False,
    format: Annotated[str, Option(help="csv or parquet.")] = "csv",
    force: Force = False,
    preset: Annotated[str | None, _setting("default, or reference for the original program's.", "default")] = None,
    hops: Annotated[int | None, _setting("How far a neighbourhood reaches.", "1")] = None,
    interpretations: Annotated[
        list[str] | None,
        _setting("A name, or five weights, as in 1,1,0,0,2. May be repeated.", "all eight", "--interpretation"),
    ] = None,
    aggregates: Annotated[
        str | None, _setting("For neighbours' numbers: any of mean,min,max,sum.", "mean", "--aggregate")
    ] = None,
    method: Annotated[str | None, _setting("spectral, plain-spectral, average or complete.", "spectral")] = None,
    k: Annotated[
        str | None, _setting("Numbers of clusters, or ladder, all, saturation or silhouette.", "ladder", "--k", "-k")
    ] = None,
    k_max: Annotated[int | None, _setting("The most clusters.", "24")] = None,
    alpha: Annotated[float | None, _setting("Drop a clustering that agrees more with an earlier one.", "0.95")] = None,
    theta: Annotated[float | None, _setting("The most deviation in a meaning, as a share of the mean.", "0.3")] = None,
    pairs: Annotated[bool | None, _setting("Cluster linked pairs too.", "yes", "--pairs/--no-pairs")] = None,
    exact: Annotated[bool | None, _setting("Exact or factored similarities.", "by size", "--exact/--no-exact")] = None,
    seed: Annotated[int | None, _setting("The same seed gives the same result.", "0")] = None,
    threads: Threads = None,
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    schema: Schema = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find latent features: clusters of entities and of pairs, each with its meaning."""
    check_range("--top", top, 1, 2**31)
    wishes: dict[str, Any] = {
        "target": target, "types": types, "embedding": embedding, "preset": preset, "hops": hops,
        "interpretations": interpretations, "aggregates": aggregates, "method": method, "k": k, "k_max": k_max,
        "alpha": alpha, "theta": theta, "pairs": pairs, "exact": exact, "seed": seed,
    }  # fmt: skip
    wishes = {name: wish for name, wish in wishes.items() if wish is not None}
    if using:
        from relatum.api.loading import load_job
        from relatum.formats.feature_folder import MODEL_FILE

        if wishes or drop or schema or not output:
            raise InputError("--using takes its settings and schema from the earlier run. Give only DATA and -o DIR.")
        saved = load_job(using / MODEL_FILE if using.is_dir() else using, "features")[0]
        found = saved.assign(
            data, columns=columns, header=header, delimiter=delimiter, encoding=encoding, threads=threads
        )
        found.write(output, format=format, force=force)
    else:
        database = read(data, columns, header, delimiter, encoding, schema, drop, also, target)
        found = relatum.features(database, output, **wishes, format=format, force=force, threads=threads, quiet=quiet)
    shown = (found.catalogue if everything else found.selection(top)).to_dicts()
    if as_json:
        display.as_json({"features": shown, "total": len(found.catalogue), "tables": found.tables})
    else:
        _show(shown, found.tables, output)


def _show(shown: list[dict[str, Any]], tables: list[dict[str, Any]], output: Path | None) -> None:
    for feature in shown:
        items = "pairs" if len(feature["types"]) == 2 else "members"
        display.say(f"{feature['name']}: {feature['size']:,} {items}, such as {'; '.join(feature['typical'])}")
        display.say(f"    {feature['meaning']}")
    display.say()
    rows = [
        (*(f"{table[key]:,}" for key in ("items", "clusterings", "features")), table["name"],
         table["similarities"] + (f", on {table['landmarks']:,} landmarks" if table["landmarks"] else ""))
        for table in tables
    ]  # fmt: skip
    display.table(("items", "clusterings", "features", "table", "similarities"), rows, ">>><<")
    display.say()
    total = sum(table["features"] for table in tables)
    where = f"All are in {output}." if output else "To write them all, add -o DIR."
    display.say(f"Shown: {len(shown):,} of {total:,} features. {where}")
