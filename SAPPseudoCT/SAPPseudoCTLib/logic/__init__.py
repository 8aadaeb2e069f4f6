"""SAPPseudoCT for scripts. Whatever needs the engine returns a `Job` at once; `wait()` on it to block.

Nothing here needs Qt or the application.
"""

from SAPPseudoCTLib.logic.batches import Batches
from SAPPseudoCTLib.logic.libraries import Libraries
from SAPPseudoCTLib.logic.runs import Runs


class Logic(Runs, Libraries, Batches):
    pass
