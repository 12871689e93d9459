from .postprocessing.rendering import render_transmission as render_transmission
from .separation import preview as preview
from .separation import preview_draft as preview_draft
from .separation import preview_terms as preview_terms
from .separation import separate as separate
from .separation import separate_region as separate_region
