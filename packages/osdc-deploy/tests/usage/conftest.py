import itertools

import pytest

from osdc_config import Workspace
from osdc_deploy import usage
from support import write
from support.capacity import definition, workspace
from support.made_up_ledger import objects, roll, store

TEAMS = {"web": ["Acme/web-*"], "everyone else at acme": ["acme/*"]}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A workspace in which the made-up node costs a dollar an hour."""
    files = definition("linux", "m7i.8xlarge", 4, "14Gi", disk_size=20)
    made = workspace(tmp_path_factory.mktemp("workspace"), files, ["job-ledger"], job_ledger={"teams": TEAMS})
    return write(made.root, {"prices.csv": "instance_type,usd_per_hour\nm7i.2xlarge,1\ng5.12xlarge,4\n"})


@pytest.fixture
def ledger(tmp_path):
    """Write records to a new folder with an awkward name, and make the tables of those that have ended."""
    numbers = itertools.count()
    return lambda **kinds: roll(store(tmp_path / f"ledger's [{next(numbers)}]", objects(**kinds)))


@pytest.fixture(scope="module")
def report(root):
    opened = Workspace(root)
    return lambda folder, **options: usage(opened, "demo", folder=folder, **options)
