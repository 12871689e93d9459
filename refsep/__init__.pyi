from . import polarized as polarized
from .guided import render_transmission as render_transmission
from .guided.annotations import Clear as Clear
from .guided.annotations import Exposure as Exposure
from .guided.annotations import Haze as Haze
from .guided.annotations import Inpaint as Inpaint
from .guided.annotations import Pick as Pick
from .guided.annotations import RemovalStrength as RemovalStrength
from .guided.annotations import Stroke as Stroke
from .guided.annotations import Undecided as Undecided
from .guided.annotations.file import load_annotations as load_annotations
from .guided.annotations.file import save_annotations as save_annotations
from .guided.candidates import candidates as candidates
from .guided.separation import Layers as Layers
from .guided.separation import separate as separate
from .guided.suggestions import suggest as suggest
from .images import read_image as read_image
from .images import write_image as write_image
from .polarized import unmix as unmix
from .prior.mixture import Prior as Prior
from .prior.storage import load_prior as load_prior
from .prior.storage import save_prior as save_prior
from .prior.training import train_prior as train_prior
from .utils.errors import InputError as InputError
from .widgets.annotator.widget import Annotator as Annotator
from .widgets.unmixer.widget import Unmixer as Unmixer

__version__: str
