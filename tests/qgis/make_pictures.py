"""Remake the sample's QGIS project, and the manual's screenshots, in the real desktop. Needs .ci/install-qgis."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image

from scripts.build_plugin import ROOT, build
from tests.qgis.installations import Qgis, unpack


def main() -> None:
    pictures = ROOT / "docs" / "images"
    pictures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plugins = unpack(build(folder, "", ""), folder / "plugins")
        sample = shutil.copytree(ROOT / "sample_layers", folder / "sample_layers")
        # The oldest QGIS writes the project, so that every later one opens it.
        with Qgis("system", folder / "oldest", plugins).desktop() as desktop:
            project = desktop("pictures.save_sample_project", sample)
        for copy in ("sample_layers", "geoengine/simulation/companions"):
            shutil.copy(project, ROOT / copy)
        with Qgis("conda", folder / "newest", plugins).desktop() as desktop:
            desktop("pictures.walk_through", project, folder)
        for picture in folder.glob("qgis-*.png"):
            Image.open(picture).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(
                pictures / picture.name, optimize=True
            )


if __name__ == "__main__":
    main()
