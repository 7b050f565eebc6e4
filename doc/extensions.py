"""What the manual adds to Sphinx and sphinx-gallery."""

import doctest
import io
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from docutils import nodes
from sphinx.util.docutils import SphinxDirective
from sphinx_gallery.scrapers import figure_rst

from bnsuper import BayesianNetwork


class Picture(SphinxDirective):
    """``.. picture:: alt text`` runs the page's samples so far, and shows the variable ``picture`` that they leave."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        picture = self._run_samples()["picture"]
        name = f"generated/pictures/{self.env.docname}-{self.env.new_serialno('picture')}.svg"
        path = Path(self.env.srcdir, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if hasattr(picture, "savefig"):
            picture.savefig(path, bbox_inches="tight")
        else:
            path.write_text(picture._repr_svg_(), encoding="utf-8")
        return [nodes.figure("", nodes.image(uri=f"/{name}", alt=self.arguments[0]))]

    def _run_samples(self) -> dict[str, Any]:
        """Go on from the page's previous picture, so that no sample runs twice."""
        start, variables = self.env.temp_data.get("samples", (0, {}))
        lines = Path(self.env.doc2path(self.env.docname)).read_text(encoding="utf-8").splitlines(keepends=True)
        with TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(io.StringIO()):
            for sample in doctest.DocTestParser().get_examples("".join(lines[start : self.lineno])):
                if sample.exc_msg is None and not sample.options.get(doctest.SKIP):
                    exec(sample.source, variables)
        self.env.temp_data["samples"] = self.lineno, variables
        return variables


def draw_last_network(block: Any, variables: dict[str, Any], configuration: dict[str, Any]) -> str:
    """Show a network that ends a cell as a notebook would."""
    network = variables["example_globals"].get("___")
    if not isinstance(network, BayesianNetwork):
        return ""
    path = next(variables["image_path_iterator"])
    network.plot(path)
    return figure_rst([path], configuration["src_dir"])


def unlink_inherited_reference(app: Any, environment: Any, reference: Any, text: Any) -> Any:
    """The docstrings that we inherit point into scikit-learn's own manual."""
    return text if "docstring of sklearn." in (reference.source or "") else None


def setup(app: Any) -> None:
    app.add_directive("picture", Picture)
    app.connect("missing-reference", unlink_inherited_reference)
