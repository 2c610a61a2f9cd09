"""OSDC's live stages: bootstrap, plan, apply, smoke and operations. `osdc_deploy.rehearsal` runs them on a local stack.

The exports are listed in `__init__.pyi` and loaded on first use, so that offline commands start at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
