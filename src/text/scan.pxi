from cpython.pycapsule cimport PyCapsule_New

cdef extern from "text/loops.h":
    cdef cppclass Loops:
        pass

cdef Loops compiled

loops = PyCapsule_New(&compiled, "lrcore.loops", NULL)
