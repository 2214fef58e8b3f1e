cimport tagwire._native.handles as handles
