"""The methods of Perrier, Imoto and Miyano (2008), with the settings that the paper states."""

from functools import partial
from typing import Any

from sklearn.pipeline import make_pipeline

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing, MMPCSuperstructure

SECTION_5_1_4: dict[str, Any] = {"max_conditioning_size": None, "max_tests": None, "degrees_of_freedom": "effective"}
mmpc = partial(MMPCSuperstructure, **SECTION_5_1_4)
cos_plus = partial(COSPlus, **SECTION_5_1_4)


def five_methods(cos_alpha: float, mmhc_alpha: float) -> dict[str, Any]:
    return {
        "COS+": cos_plus(cos_alpha),
        "COS": ConstrainedOptimalSearch(mmpc(cos_alpha)),
        "MMHC+": HillClimbing(init=make_pipeline(mmpc(mmhc_alpha), HillClimbing())),
        "MMHC": HillClimbing(mmpc(mmhc_alpha)),
        "HC": HillClimbing(),
    }
