"""Objects whose native threads do not survive a fork."""

import ctypes
import os
import weakref

_living: weakref.WeakSet[NativeThreads] = weakref.WeakSet()


class NativeThreads:
    """In a forked child, using such an object hangs, and so does freeing it, even at exit. So it is never freed."""

    def __init__(self) -> None:
        self.is_inherited = False
        _living.add(self)


def _abandon_inherited() -> None:
    for owner in list(_living):
        owner.is_inherited = True
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_inherited)
