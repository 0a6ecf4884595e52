"""How much is enough? Bins that keep the most Fisher information, and honest knees.

The public names are listed in `__init__.pyi`. Each loads on first use, so that importing the package, or
asking the command for help, stays quick.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
