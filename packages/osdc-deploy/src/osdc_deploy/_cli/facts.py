"""Commands that bring outside figures into the workspace for the capacity tools."""

from pathlib import Path
from typing import Annotated

import typer

from osdc_config import OsdcError, Workspace
from osdc_generators import OVERRIDES_FILE

from .._target import Target
from .shared import ClusterId

app = typer.Typer()


@app.command()
def refresh_prices(
    region: Annotated[list[str] | None, typer.Option(help="Repeatable. By default, the clusters' regions.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, prices.csv in the workspace.")] = None,
) -> None:
    """Fetch today's on-demand prices from the AWS Pricing API."""
    from osdc_generators.capacity import PRICES_FILE, prices_to_csv

    from ..capacity import fetch_prices

    workspace = Workspace.open()
    file = out or workspace.root / PRICES_FILE
    if not out and file.exists() and not file.read_bytes().startswith(prices_to_csv([]).encode()):
        raise OsdcError(f"{file} holds prices of your own. Pass --out to replace it, or to write elsewhere.")
    prices = fetch_prices(region or sorted({workspace.cluster(each).region for each in workspace.cluster_ids}))
    file.write_text(prices_to_csv(prices), encoding="utf-8", newline="\n")
    print(f"Wrote {len(prices)} prices to {file}")


@app.command("record-memory")
def record_node_memory(cluster_id: ClusterId) -> None:
    """Record the memory that the cluster's nodes report, for the capacity tools."""
    from ..capacity import measure_memory, record_memory

    workspace = Workspace.open()
    with Target(workspace, cluster_id) as target:
        measured = measure_memory(target)
    recorded = record_memory(workspace.root, measured)
    for name, mib in measured.items():
        print(f"{name}: {mib} MiB" + " (not recorded: run `osdc refresh-instances` first)" * (name not in recorded))
    print(f"Recorded {len(recorded)} instance types in {workspace.root / OVERRIDES_FILE}")
