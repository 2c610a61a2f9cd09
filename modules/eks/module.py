from collections.abc import Iterator

from osdc_config import BASE_SLOT, format_value
from osdc_generators import Context, Step, TerraformRoot, read_node_script


def steps(ctx: Context) -> Iterator[Step]:
    variables = {name: format_value(value) for name, value in ctx.cluster.base_variables().items()}
    variables["registry_mirror_script"] = read_node_script(ctx.path("scripts/base-node-mirrors.sh"))
    yield TerraformRoot(ctx.path("terraform"), BASE_SLOT, variables, reads=())
