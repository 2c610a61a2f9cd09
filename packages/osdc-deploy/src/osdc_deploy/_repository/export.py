"""Writing rendered output to files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from osdc_config._internal import dump_yaml
from osdc_generators import Rendering

from .._adapters.own_files import replace_output


def rendered_files(rendering: Rendering) -> dict[str, Sequence[Mapping[str, Any]]]:
    """Return each component's objects and each release's values, as the documents of a YAML file, by its name."""
    files: dict[str, Sequence[Mapping[str, Any]]] = {}
    for component in rendering.components:
        if component.objects:
            files[f"{component.name}/objects.yaml"] = component.objects
        for release in component.releases:
            files[f"{component.name}/{release.name}.values.yaml"] = [release.values]
    return files


def write_rendering(rendering: Rendering, folder: str | Path) -> list[Path]:
    """Write `<component>/objects.yaml` and `<component>/<release>.values.yaml`, in place of the folder's last ones."""
    texts = {name: dump_yaml(*documents) for name, documents in rendered_files(rendering).items()}
    return replace_output(Path(folder), texts, layout=("*/objects.yaml", "*/*.values.yaml"))
