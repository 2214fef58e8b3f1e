cimport tagwire._datatypes.arguments as arguments
