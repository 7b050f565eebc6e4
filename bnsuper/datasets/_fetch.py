"""Benchmark networks from the bnlearn Bayesian Network Repository."""

import json
import math
import os
import re
import shutil
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from .._utils._checks import require
from .._utils._files import read_text
from ..network._network import BayesianNetwork

_REPOSITORY = "https://www.bnlearn.com/bnrepository"
_GAUSSIAN = ("arth150", "ecoli70", "magic-irri", "magic-niab")


def _read_gaussian(path: Path) -> BayesianNetwork:
    text = read_text(path)
    try:
        document, parents, tables = json.loads(text), {}, {}
        for variable in document["nodes"]:
            node = document["cpds"][variable]
            parents[variable] = node["parents"]
            coefficients = [node["coefficients"][term][0] for term in ("(Intercept)", *node["parents"])]
            tables[variable] = [*coefficients, math.sqrt(node["variance"][0])]
        return BayesianNetwork({}, parents, tables, continuous=list(tables))
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"{path} is not a Gaussian network ({type(error).__name__}: {error}).") from error


def fetch_network(
    name: str, data_home: str | os.PathLike[str] | None = None, *, download_if_missing: bool = True
) -> BayesianNetwork:
    """Load a network of the bnlearn repository. A discrete one is downloaded the first time.

    The Gaussian ones, ``"ecoli70"``, ``"magic-niab"``, ``"magic-irri"`` and ``"arth150"``, are not
    downloaded. Put ``<name>.json.gz`` in the folder: a list ``nodes``, and under ``cpds`` each one's
    ``parents``, ``coefficients`` (with ``"(Intercept)"``) and ``variance``, every number in a list of one.

    Parameters
    ----------
    name : str
        Such as ``"alarm"``, ``"insurance"`` or ``"munin1"``.
    data_home : str or path, default=None
        The folder that holds ``<name>.bif.gz``. By default it is the environment variable
        ``BNSUPER_DATA``, or else ``~/bnsuper_data``.
    download_if_missing : bool, default=True
        If false, a missing file is an ``OSError``.

    Returns
    -------
    BayesianNetwork

    Examples
    --------
    >>> from bnsuper.datasets import fetch_network
    >>> len(fetch_network("alarm").edges)  # doctest: +SKIP
    46
    """
    require(isinstance(name, str) and bool(re.fullmatch(r"[\w-]+", name, re.ASCII)), "name", "like 'alarm'", name)
    name = name.lower()
    folder = Path(data_home or os.environ.get("BNSUPER_DATA") or "~/bnsuper_data").expanduser()
    if name in _GAUSSIAN:
        path = folder / f"{name}.json.gz"
        if not path.exists():
            raise OSError(f"{path} does not exist. Gaussian networks are not downloaded, so put the file there.")
        return _read_gaussian(path)
    path = folder / f"{name}.bif.gz"
    if path.exists():
        return BayesianNetwork.from_bif(path)
    if not download_if_missing:
        raise OSError(f"{path} does not exist, and download_if_missing is false.")
    url = f"{_REPOSITORY}/{'munin4' if re.fullmatch('munin[1-4]', name) else name}/{path.name}"
    folder.mkdir(parents=True, exist_ok=True)
    # The file takes its place only once it has been read, so a broken download is never kept.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        download = Path(scratch, path.name)
        try:
            with urlopen(url, timeout=60) as response, download.open("wb") as file:
                shutil.copyfileobj(response, file)
            network = BayesianNetwork.from_bif(download)
        except (OSError, HTTPException, ValueError) as error:
            raise OSError(f"Could not download {url} ({error}). Check the name, or put the file at {path}.") from error
        download.replace(path)
    return network
