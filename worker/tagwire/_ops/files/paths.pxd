from tagwire._native.disk cimport Descriptor
