"""Every component, in the default running order."""

from cgtui.engine.components.cmdfilter import CmdFilter
from cgtui.engine.components.collapse import Collapse
from cgtui.engine.components.contract import Component
from cgtui.engine.components.dedup import Dedup
from cgtui.engine.components.extract import Extract
from cgtui.engine.components.extract_llm.component import ExtractLlm
from cgtui.engine.components.failed_run import FailedRun
from cgtui.engine.components.format import Format
from cgtui.engine.components.mask import Mask
from cgtui.engine.components.programs import Programs
from cgtui.engine.components.reread import Reread
from cgtui.engine.components.searchfold import SearchFold
from cgtui.engine.components.smartcrush import SmartCrush
from cgtui.engine.components.toon import Toon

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
