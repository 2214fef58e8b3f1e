# It is compiled for the sake of `Free`, which a program may call as often as it makes a datatype.
