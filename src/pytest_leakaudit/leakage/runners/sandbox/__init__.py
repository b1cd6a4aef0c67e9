"""Run a user's unchanged script, notebook or callable many times, without side effects.

The caller's `Sandbox` starts one server, which imports the target's libraries and forks a child
for each run. docs/isolation.md says what a run can and cannot do.
"""

from .failures import RunFailed as RunFailed, RunTimedOut as RunTimedOut
from .guards.mirror import written_by_run as written_by_run
from .guards.network import network_allowed as network_allowed
from .guards.patching import intercept as intercept, on_import as on_import
from .notebook import notebook_cell as notebook_cell
from .session import Sandbox as Sandbox
from .store import Store as Store
from .target import Target as Target
