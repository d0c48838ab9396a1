"""Every component, in the default running order."""

from cgtui.components.cmdfilter import CmdFilter
from cgtui.components.collapse import Collapse
from cgtui.components.contract import Component
from cgtui.components.dedup import Dedup
from cgtui.components.extract import Extract
from cgtui.components.extract_llm.component import ExtractLlm
from cgtui.components.failed_run import FailedRun
from cgtui.components.format import Format
from cgtui.components.mask import Mask
from cgtui.components.programs import Programs
from cgtui.components.reread import Reread
from cgtui.components.searchfold import SearchFold
from cgtui.components.smartcrush import SmartCrush
from cgtui.components.toon import Toon

# Whatever replaces a whole result goes first. Whatever drops lines goes before searchfold,
# after which the lines no longer map to the original's.
_IN_ORDER: tuple[type[Component], ...] = (
    FailedRun,
    Mask,
    Dedup,
    Reread,
    SmartCrush,
    Format,
    Toon,
    Programs,
    CmdFilter,
    ExtractLlm,
    Extract,
    Collapse,
    SearchFold,
)
COMPONENTS: dict[str, type[Component]] = {component.name: component for component in _IN_ORDER}
