"""ctypes bindings of the kernel libraries and the checker."""
