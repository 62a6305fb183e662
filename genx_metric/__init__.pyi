"""The public names. `__init__.py` reads this file, and imports each when it is first used."""

from ._version import __version__ as __version__
from .api.analysis import analyze as analyze
from .api.comparison import compare as compare
from .api.contamination import find_contamination as find_contamination
from .api.decontamination import decontaminate as decontaminate
from .api.duplicates import find_duplicates as find_duplicates
from .api.impact import leak_impact as leak_impact
from .api.index import Index as Index
from .api.leak_matcher import LeakMatcher as LeakMatcher
from .api.types import Texts as Texts
from .config.options import AnalysisOptions as AnalysisOptions
from .errors import (
    EncoderError as EncoderError,
    GenxError as GenxError,
    GenxWarning as GenxWarning,
    InputError as InputError,
    MissingDependencyError as MissingDependencyError,
    StorageError as StorageError,
)
from .extraction import find_extractable as find_extractable
from .inputs.fields import Field as Field
from .integrations.metric import load as load
from .integrations.trainer import (
    GenxCallback as GenxCallback,
    make_compute_metrics as make_compute_metrics,
)
from .results.comparison import Comparison as Comparison, Estimate as Estimate
from .results.decision import Decision as Decision
from .results.decontamination import Decontamination as Decontamination, Leak as Leak
from .results.documents import (
    Baseline as Baseline,
    CopiedSpan as CopiedSpan,
    Neighbor as Neighbor,
    ScoredDocument as ScoredDocument,
    Secret as Secret,
    Sentence as Sentence,
    Source as Source,
)
from .results.extraction import ExtractedExample as ExtractedExample, Extraction as Extraction
from .results.impact import Impact as Impact
from .results.membership import Membership as Membership
from .results.report import Report as Report
from .results.screening import Overlap as Overlap, Screening as Screening
from .text.alignment import Alignment as Alignment, Token as Token
