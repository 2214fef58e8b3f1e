cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.collectives as collectives
